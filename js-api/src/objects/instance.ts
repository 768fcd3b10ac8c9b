// An object in memory: constructs the user's class, and hands it calls and alarms.
import { serveByteCall } from "../builtin-classes/byte-calls.ts";
import { serveJsonCall } from "../builtin-classes/json-calls.ts";
import { Context, currentContext } from "../core/context.ts";
import { constructorParameterError, defineInterface, isObject, raise } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { enterFrame } from "../core/frame.ts";
import { GRANT, privateMap } from "../core/guard.ts";
import { log, LogLevel, logUncaught } from "../core/log.ts";
import { declareOps } from "../core/ops.ts";
import type { Message } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { serveRequest } from "../http/index.ts";
import { Mailbox } from "../mailbox/mailbox.ts";
import { hasTables } from "../mailbox/tables.ts";
import { runOrReset } from "../mailbox/turns.ts";
import { type Callee, RESERVED_ON_ENTRYPOINTS, serveCall } from "../rpc/index.ts";
import { Operation } from "../rpc/wire.ts";
import { serveConnect } from "../sockets/socket.ts";
import { createStorage, StorageHandle } from "../storage/index.ts";
import { hibernationOf } from "../websocket/hibernation.ts";
import { env } from "../worker/bindings.ts";
import { bindHandler, callHandler } from "../worker/handlers.ts";
import { asOwnEvent, loadMain } from "../worker/late-main.ts";
import { exportNamed, isUnderTest, type Namespace, settings } from "../worker/settings.ts";
import { blockConcurrencyWhile } from "./block.ts";
import { Facets, type FacetStart } from "./facets.ts";
import { idOfRunningObject, partsOf } from "./id.ts";
import { resetObject } from "./reset.ts";
import { DurableObjectState, isObjectState } from "./state.ts";
import { visitObject } from "./visits.ts";

const ops = declareOps<{ op_alarm_finish(context: number, succeeded: boolean): void }>();

/** The base class that `cloudflare:workers` exports. */
export class DurableObject {
  declare ctx: unknown;
  declare env: unknown;

  constructor(ctx: unknown, bindings: unknown) {
    if (!isObjectState(ctx)) throw constructorParameterError("DurableObjectBase", 1, "DurableObjectState");
    if (!isObject(bindings)) throw constructorParameterError("DurableObjectBase", 2, "Object");
    this.ctx = ctx;
    this.env = bindings;
  }
}
defineInterface(DurableObject, "DurableObject", "DurableObjectBase");

class AlarmInvocationInfo {
  declare readonly isRetry: boolean;

  constructor(
    readonly scheduledTime: number,
    readonly retryCount: number,
  ) {
    this.isRetry = retryCount > 0;
  }
}
defineInterface(AlarmInvocationInfo, "AlarmInvocationInfo");

type ObjectClass = new (ctx: DurableObjectState, env: object) => object;

function stayResident(): void {}

/** By the numbers of their contexts. */
export const instances = privateMap<number, Instance>();

/** The durable mailbox of the object that is running. */
export function currentMailbox(): Mailbox {
  return instances.get(currentContext().id)?.mailbox() ?? raise(new Error("Only a running Durable Object has a mailbox."));
}

/** Undefined in a Worker's own handler and in a facet. */
export function mailboxIfAny(): Mailbox | undefined {
  const instance = instances.get(currentContext().id);
  return instance?.hasMailbox ? instance.mailbox() : undefined;
}

export class Instance {
  readonly context: Context;
  /** The user's object, once its constructor has returned. */
  #object: object | undefined;
  #state: DurableObjectState | undefined;
  #callee: Callee | undefined;
  #facets: Facets | undefined;
  #storage: StorageHandle | undefined;
  #mailbox: Mailbox | undefined;
  /** Whom its durable sends are from. Straight from the scheduler, so that Workers code has had no chance to change it. */
  readonly #address: string | undefined;

  /** A facet has no `namespace`. */
  constructor(contextId: number, digits: string | undefined, namespace?: number) {
    this.context = new Context(contextId, digits ?? "");
    this.#address = namespace === undefined ? undefined : `${namespace}/${digits}`;
  }

  get hasMailbox(): boolean {
    return this.#address !== undefined;
  }

  construct({ id: namespace, className, sqlite }: Namespace, digits: string, name: string | undefined): void {
    const findStart = (): FacetStart => {
      const id = idOfRunningObject(namespace, digits, name);
      return { className, props: {}, place: { namespace, digits, depth: 0, id } };
    };
    enterFrame(this.context.frame);
    const loading = loadMain?.();
    if (loading === undefined) this.#construct(findStart, sqlite);
    else void blockConcurrencyWhile(() => asOwnEvent(loading)).then(() => this.#construct(findStart, sqlite));
  }

  constructFacet(parent: Instance | undefined, number: number): void {
    const facets = parent && parent.#facets;
    this.#construct(() => facets?.claim(number, this.context) ?? raise(new Error("The facet has been stopped.")), true);
  }

  #construct(findStart: () => FacetStart, sqlite: boolean): void {
    const { context } = this;
    enterFrame(context.frame);
    try {
      const { className, props, place } = findStart();
      const type = exportNamed(className) as ObjectClass;
      if (typeof type !== "function") throw new Error(`The Worker does not export a class named "${className}".`);
      const facets = (this.#facets = new Facets(context, place));
      const hasAlarmHandler = (): boolean => {
        if (place.depth > 0) throw new Error("Facets currently cannot set alarms.");
        // While the constructor runs, there is no telling yet. Cloudflare's Vitest plugin gives every class a handler.
        return this.#object === undefined || isUnderTest() || typeof Reflect.get(this.#object, "alarm") === "function";
      };
      const beforeDeleteAll = (): void => {
        if (hasTables(this.#storage!)) this.mailbox().prepareDeleteAll();
      };
      this.#storage = new StorageHandle(context, { sqlite, hasAlarmHandler, deleteFacets: () => facets.deleteAll(), beforeDeleteAll });
      const storage = createStorage(this.#storage);
      this.#state = new DurableObjectState(GRANT, facets, storage, props, className);
      this.#object = new type(this.#state, env);
    } catch (error) {
      resetObject(context, error);
    }
  }

  receive(call: Message): void {
    enterFrame(this.context.frame);
    if (call.kind === Kind.Request) serveRequest(call, this.#fetch, stayResident);
    else if (call.kind === Kind.Connect) serveConnect(call, () => bindHandler(this.#object!, "connect"), stayResident);
    else if (call.code === Operation.ApplyJson && settings.isBuiltin) void serveJsonCall(call, this.#findCallee());
    else if (call.code === Operation.ApplyBytes && settings.isBuiltin) serveByteCall(call, this.#findCallee());
    else if (call.code === Operation.Deliver) void runOrReset(this.context, () => this.mailbox().inbox.receive(call));
    else serveCall(call, this.#findCallee, stayResident);
  }

  mailbox(): Mailbox {
    if (this.#mailbox !== undefined) return this.#mailbox;
    const { namespace, digits, id } = this.#facets!.place;
    if (this.#address === undefined) throw new Error("A facet has no mailbox, since only its parent can wake it. Use the parent's.");
    const findReceiver = (): Callee | undefined => this.#object && this.#findCallee();
    return (this.#mailbox = new Mailbox(this.#storage!, { namespace, digits, name: partsOf(id)?.name ?? null, findReceiver }, this.#address));
  }

  wakeMailbox(): void {
    enterFrame(this.context.frame);
    void runOrReset(this.context, () => this.mailbox().pump());
  }

  receiveOnSocket(handle: number, message: Message): void {
    enterFrame(this.context.frame);
    hibernationOf(this.context).receive(this.#object!, handle, message);
  }

  releaseSocket(handle: number): void {
    hibernationOf(this.context).release(handle);
  }

  runAlarm(scheduledTime: number, retryCount: number): void {
    enterFrame(this.context.frame);
    const finish = (succeeded: boolean): void => ops.op_alarm_finish(this.context.id, succeeded);
    const run = async (): Promise<unknown> => {
      const handler: unknown = Reflect.get(this.#object!, "alarm");
      if (typeof handler !== "function") {
        return log(LogLevel.Warn, "Attempted to run a scheduled alarm without a handler, did you remember to export an alarm() function?");
      }
      return await Reflect.apply(handler, this.#object, [new AlarmInvocationInfo(scheduledTime, retryCount)]);
    };
    run().then(
      () => finish(true),
      (error: unknown) => {
        logUncaught(error, "Uncaught in alarm():");
        finish(false);
      },
    );
  }

  readonly #fetch = (request: unknown): unknown =>
    visitObject?.(request, this.#object!, this.#state!) ?? callHandler(this.#object!, "fetch", [request]);

  readonly #findCallee = (): Callee => {
    const object = this.#object!;
    if (this.#callee === undefined && !(object instanceof DurableObject) && !flags.js_rpc) {
      throw new TypeError(
        "The receiving Durable Object does not support RPC, because its class was not declared with `extends " +
          "DurableObject`. In order to enable RPC, make sure your class extends the special class `DurableObject`, " +
          'which can be imported from the module "cloudflare:workers".',
      );
    }
    return (this.#callee ??= { object, exposesOwn: false, reserved: RESERVED_ON_ENTRYPOINTS });
  };
}
