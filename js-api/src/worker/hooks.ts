// The functions that runtime/isolate calls. It removes them from the global scope before any Workers code runs.
import { builtinClasses } from "../builtin-classes/classes.ts";
import type * as Check from "../check/index.ts";
import { Context, findWaiter } from "../core/context.ts";
import { removeStringTags } from "../core/conversions.ts";
import { flags, setFlags } from "../core/flags.ts";
import { enterFrame, type Frame, GLOBAL_FRAME } from "../core/frame.ts";
import { exposeGlobals } from "../core/globals.ts";
import { logUncaught, traceOf } from "../core/log.ts";
import { type Message, NO_PORTS, Port } from "../core/port.ts";
import { Kind, type Payload } from "../core/protocol.ts";
import { runStartupSteps } from "../core/startup.ts";
import type { Wakeup } from "../core/wakeups.ts";
import { loadScript } from "../node/loader.ts";
import { Instance, instances } from "../objects/instance.ts";
import type * as Testing from "../testing/start.ts";
import { reportRejectionHandled, reportUnhandledRejection } from "../web/index.ts";
import { fillEnv } from "./bindings.ts";
import { serveEntrypoint } from "./entrypoint.ts";
import { fillExports } from "./loopback.ts";
import { moduleExports, resolveModule } from "./modules.ts";
import { isUnderTest, setMainExports, setSettings, settings, type WorkerSettings } from "./settings.ts";
import { formatStack } from "./stack.ts";
import { startFaults } from "./start-faults.ts";

/** Takes a message as separate values, which is cheaper for Rust than an object. */
type Delivery<Detail> = (
  to: number,
  kind: Kind,
  code: number,
  head: string,
  body: Payload,
  firstPort: number,
  portCount: number,
  detail: Detail,
) => void;

function portsOf(context: Context, first: number, count: number): readonly Port[] {
  if (count === 0) return NO_PORTS;
  const ports = [new Port(context, first)];
  for (let i = 1; i < count; i++) ports.push(new Port(context, first + i));
  return ports;
}

const request: Delivery<string> = (id, kind, code, head, body, firstPort, portCount, entrypoint) => {
  const context = new Context(id);
  const ports = portsOf(context, firstPort, portCount);
  if (kind === Kind.Data && isUnderTest()) {
    enterFrame(context.frame);
    return loadScript<typeof Testing>("testing/start.ts").start(ports[0], code === 1);
  }
  serveEntrypoint(context, entrypoint, { kind, code, head, body, ports, last: false });
};

const call: Delivery<undefined> = (id, kind, code, head, body, firstPort, portCount) => {
  const instance = instances.get(id);
  instance?.receive({ kind, code, head, body, ports: portsOf(instance.context, firstPort, portCount), last: false });
};

const message: Delivery<boolean> = (handle, kind, code, head, body, firstPort, portCount, last) => {
  const port = findWaiter(handle) as Port | undefined;
  if (port === undefined) return;
  const received: Message = { kind, code, head, body, ports: portsOf(port.context, firstPort, portCount), last };
  enterFrame(port.frame);
  port.receive(received);
};

function socket(id: number, handle: number, kind: Kind, code: number, head: string, body: Payload, last: boolean): void {
  instances.get(id)?.receiveOnSocket(handle, { kind, code, head, body, ports: NO_PORTS, last });
}

const hooks = {
  request,
  call,
  message,
  socket,
  resolveModule,
  moduleExports,
  formatStack,
  describe: traceOf,
  uncaught: (thrown: unknown): void => logUncaught(thrown),

  /** Returns whether the modules may use `eval` while they load. */
  configure(json: string): boolean {
    setSettings(JSON.parse(json) as WorkerSettings);
    setFlags(settings.name, settings.compatibilityDate, settings.compatibilityFlags);
    if (!flags.set_tostring_tag) removeStringTags();
    runStartupSteps();
    fillEnv();
    return flags.allow_eval_during_startup;
  },

  loaded(mainExports: Readonly<Record<string, unknown>>): void {
    if (isUnderTest()) return;
    setMainExports(settings.isBuiltin ? builtinClasses() : mainExports);
    const [fault] = startFaults();
    if (fault !== undefined) throw new Error(fault.message);
    fillExports();
  },

  examine(question: string, source: string): string {
    return loadScript<typeof Check>("check/index.ts").answer(question, source);
  },

  start(contextId: number, namespaceId: number, digits: string, name: string | undefined): void {
    const instance = new Instance(contextId, digits, namespaceId);
    instances.set(contextId, instance);
    instance.construct(settings.namespaces.find(({ id }) => id === namespaceId)!, digits, name);
  },

  startFacet(contextId: number, parentId: number, number: number): void {
    const parent = instances.get(parentId);
    const instance = new Instance(contextId, parent?.context.objectId);
    instances.set(contextId, instance);
    instance.constructFacet(parent, number);
  },

  alarm(contextId: number, scheduledTime: number, retryCount: number): void {
    instances.get(contextId)?.runAlarm(scheduledTime, retryCount);
  },

  mailboxWake(contextId: number): void {
    instances.get(contextId)?.wakeMailbox();
  },

  socketOver(contextId: number, handle: number): void {
    instances.get(contextId)?.releaseSocket(handle);
  },

  wake(handle: number): void {
    const wakeup = findWaiter(handle) as Wakeup | undefined;
    if (wakeup === undefined) return;
    Context.removeWaiter(wakeup.context, handle);
    enterFrame(wakeup.frame);
    wakeup.callback();
  },

  end(contextId: number): void {
    enterFrame(GLOBAL_FRAME);
    instances.get(contextId)?.context.forget();
    instances.delete(contextId);
  },

  unhandledRejection(promise: Promise<unknown>, reason: unknown, frame: Frame | undefined): void {
    if (frame?.context?.ended && frame.context.isObject) return;
    enterFrame(frame ?? GLOBAL_FRAME);
    reportUnhandledRejection(promise, reason);
  },

  rejectionHandled(promise: Promise<unknown>, frame: Frame | undefined): void {
    enterFrame(frame ?? GLOBAL_FRAME);
    reportRejectionHandled(promise);
  },
};

exposeGlobals({ __hooks: hooks });
