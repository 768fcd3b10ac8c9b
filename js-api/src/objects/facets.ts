// `ctx.facets`: objects inside an object, each of a class that its parent picks when it starts.
import type { Context } from "../core/context.ts";
import { defineInterface, fieldError, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { toFailure } from "../core/failure.ts";
import { assertGranted, privateMap } from "../core/guard.ts";
import { declareOps } from "../core/ops.ts";
import { type Message, type Outgoing, Port, Purpose } from "../core/port.ts";
import type { Payload } from "../core/protocol.ts";
import { ObjectRoute, type Route } from "../core/route.ts";
import { Fetcher, routeOf } from "../http/index.ts";
import { defineRefusal } from "../serialization/intrinsics.ts";
import { classPartsOf } from "../worker/loopback.ts";
import type { ClassParts } from "../worker/object-class.ts";
import { type DurableObjectId, partsOf } from "./id.ts";

const ops = declareOps<{
  op_facet_open(parent: number, name: string): number;
  op_facet_abort(parent: number, name: string, description: string, value: Payload): void;
  op_facet_delete(parent: number, name: string): void;
  op_facet_delete_all(parent: number): void;
  op_facet_clone(parent: number, from: string, to: string): void;
}>();

const OWNER = "DurableObjectFacets";
const MAX_NAME_LENGTH = 256;
const MAX_DEPTH = 4;

/** Where an instance is: the stored object that it belongs to, and how many facets down. */
export interface Place {
  readonly namespace: number;
  readonly digits: string;
  readonly depth: number;
  /** What it sees as `ctx.id`. */
  readonly id: DurableObjectId | string;
}

export interface FacetStart extends ClassParts {
  readonly place: Place;
}

/** One run of a facet, from its first call until it is aborted or fails. */
class Run {
  start: FacetStart | undefined;
  /** Calls that wait for the start-up options. */
  waiting: (() => void)[] | undefined = [];

  constructor(
    readonly name: string,
    readonly number: number,
  ) {}

  release(): void {
    const { waiting } = this;
    this.waiting = undefined;
    waiting?.forEach((send) => send());
  }
}

export class Facets {
  #runs: Map<string, Run> | undefined;

  constructor(
    readonly context: Context,
    readonly place: Place,
  ) {}

  run(name: string, getOptions: () => unknown): Run {
    const running = this.#runs?.get(name);
    if (running) return running;
    const run = new Run(name, ops.op_facet_open(this.context.id, name));
    (this.#runs ??= privateMap()).set(name, run);
    Promise.resolve()
      .then(getOptions)
      .then((options) => {
        run.start = this.#readOptions(options);
        run.release();
      })
      .catch((error: unknown) => this.#runs?.get(name) === run && this.abort(name, error));
    return run;
  }

  /** What the scheduler is to construct. The run is over when `context` ends. */
  claim(number: number, context: Context): FacetStart | undefined {
    const run = this.#runs?.values().find((candidate) => candidate.number === number);
    if (run) context.onEnd(() => this.#runs?.get(run.name) === run && this.#runs.delete(run.name));
    return run?.start;
  }

  abort(name: string, reason: unknown): void {
    const { head, body } = toFailure(reason);
    ops.op_facet_abort(this.context.id, name, head, body);
    this.#forget(name);
  }

  delete(name: string): void {
    ops.op_facet_delete(this.context.id, name);
    this.#forget(name);
  }

  deleteAll(): void {
    ops.op_facet_delete_all(this.context.id);
    for (const name of this.#runs?.keys() ?? []) this.#forget(name);
  }

  clone(from: string, to: string): void {
    ops.op_facet_clone(this.context.id, from, to);
    this.#forget(to);
  }

  /** The scheduler refuses the calls that were waiting, with the reason that it was just given. */
  #forget(name: string): void {
    this.#runs?.get(name)?.release();
    this.#runs?.delete(name);
  }

  #readOptions(options: unknown): FacetStart {
    if (options === undefined || options === null) {
      throw new TypeError("Cannot initialize StartupOptions with required members from an undefined or null value.");
    }
    if (!isObject(options)) throw new TypeError("Incorrect type for Promise: the Promise did not resolve to 'StartupOptions'.");
    const type = classPartsOf(Reflect.get(options, "class"));
    if (type === undefined) {
      throw fieldError("StartupOptions", "class", "DurableObjectClass or LoopbackDurableObjectNamespace or LoopbackColoLocalActorNamespace");
    }
    const given: unknown = Reflect.get(options, "id");
    const id = given === undefined ? this.place.id : partsOf(given) ? (given as DurableObjectId) : `${given as string}`;
    return { ...type, place: { ...this.place, depth: this.place.depth + 1, id } };
  }
}

class FacetRoute implements Route {
  #connection: { readonly run: Run; readonly route: ObjectRoute } | undefined;

  constructor(
    readonly facets: Facets,
    readonly name: string,
    readonly getOptions: () => unknown,
  ) {}

  call(message: Outgoing, onReply: (reply: Message) => void): Port {
    this.facets.context.assertCurrent("OutgoingFactory");
    const { run, route } = (this.#connection ??= this.#connect());
    if (run.waiting === undefined) return route.call(message, onReply);
    const [near, far] = Port.pair();
    near.listen(onReply, Purpose.Request);
    run.waiting.push(() => route.call(message, (reply) => far.finish(reply)));
    return near;
  }

  #connect(): { readonly run: Run; readonly route: ObjectRoute } {
    const run = this.facets.run(this.name, this.getOptions);
    const route = new ObjectRoute(this.facets.place.namespace, this.facets.place.digits, undefined, run.number);
    route.connect();
    return { run, route };
  }
}

defineRefusal((value) =>
  routeOf(value) instanceof FacetRoute ? "Stubs pointing to Durable Object facets are not serializable." : undefined,
);

function nameAt(values: readonly unknown[], position: number, method: string): string {
  if (values.length < position) throw parameterError(OWNER, method, position, "string");
  const name = `${values[position - 1] as string}`;
  if (name.length > MAX_NAME_LENGTH) throw new TypeError(`Facet name is too long (max ${MAX_NAME_LENGTH} characters).`);
  return name;
}

export class DurableObjectFacets {
  readonly #facets: Facets;

  constructor(key: unknown, facets: Facets) {
    assertGranted(key);
    this.#facets = facets;
  }

  get(...values: unknown[]): Fetcher {
    const [name, getOptions] = [nameAt(values, 1, "get"), values[1]];
    if (typeof getOptions !== "function") throw parameterError(OWNER, "get", 2, "function");
    if (this.#own().place.depth + 1 >= MAX_DEPTH) {
      throw new Error(
        `Facet nesting depth limit exceeded. The maximum depth including the root Durable Object is ${MAX_DEPTH}.`,
      );
    }
    return new Fetcher(INTERNAL, new FacetRoute(this.#facets, name, () => getOptions()));
  }

  abort(...values: unknown[]): void {
    this.#own().abort(nameAt(values, 1, "abort"), values[1]);
  }

  delete(...values: unknown[]): void {
    this.#own().delete(nameAt(values, 1, "delete"));
  }

  clone(...values: unknown[]): void {
    this.#own().clone(nameAt(values, 1, "clone"), nameAt(values, 2, "clone"));
  }

  #own(): Facets {
    this.#facets.context.assertCurrent("FacetManager");
    return this.#facets;
  }
}
defineInterface(DurableObjectFacets, OWNER);
