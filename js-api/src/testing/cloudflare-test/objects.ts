// The helpers for Durable Objects. runtime/engine/src/shard/test_controls.rs has the scheduler's part.
import { currentContext } from "../../core/context.ts";
import { isObject } from "../../core/conversions.ts";
import { fromFailure } from "../../core/failure.ts";
import { declareOps } from "../../core/ops.ts";
import { Port } from "../../core/port.ts";
import { Kind } from "../../core/protocol.ts";
import type { ObjectRoute } from "../../core/route.ts";
import { wakeAfter } from "../../core/wakeups.ts";
import { fetchOver } from "../../http/fetch.ts";
import { isResponse, Response, routeOf } from "../../http/index.ts";
import { idOfRunningObject } from "../../objects/id.ts";
import { namespaceNumberOf } from "../../objects/namespace.ts";
import { setVisitor } from "../../objects/visits.ts";
import { plainOf } from "../../worker/loopback.ts";
import { settings } from "../../worker/settings.ts";
import { wakeInRealTime } from "../real-time.ts";
import { mistypedParameter } from "./errors.ts";

const ops = declareOps<{
  op_test_object_ids(namespace: number): string[];
  op_test_evict(context: number, namespace: number, id: string, closeSockets: boolean): number;
  op_test_evict_all(context: number, closeSockets: boolean): number;
  op_test_abort_all(context: number): number;
  op_test_erase_all(context: number): number;
}>();

const EVICTION_PATIENCE_MS = 30_000;
const VISIT_URL = "http://run-in-durable-object.invalid/";

interface AlarmState {
  readonly storage: { getAlarm(): Promise<number | null>; deleteAlarm(): Promise<void> };
}

interface Visit {
  readonly callback: (object: object, state: object) => unknown;
  /** Absent if the callback gave a response, which travels as any object's does so that its body belongs to the caller. */
  outcome?: { readonly value: unknown } | { readonly error: unknown };
}

/** By the URL of the request that carries each through the object's gates. */
const visits = new Map<string, Visit>();
let visitCount = 0;

async function host(visit: Visit, object: object, state: object): Promise<unknown> {
  try {
    const value = await visit.callback(object, state);
    if (isResponse(value)) return value;
    visit.outcome = { value };
  } catch (error) {
    visit.outcome = { error };
  }
  return new Response(null, { status: 204 });
}

setVisitor((request, object, state) => {
  const visit = visits.size === 0 ? undefined : visits.get((request as { url: string }).url);
  return visit && host(visit, object, state);
});

export function routeOfStub(helper: string, stub: unknown): ObjectRoute {
  const route = isObject(stub) ? routeOf(stub) : undefined;
  if (route?.address?.length !== 3) throw mistypedParameter(helper, 1, "DurableObjectStub");
  return route as ObjectRoute;
}

export async function runInDurableObject(stub: unknown, callback: unknown): Promise<unknown> {
  const route = routeOfStub("runInDurableObject", stub);
  if (typeof callback !== "function") throw mistypedParameter("runInDurableObject", 2, "function");
  if (!settings.namespaces.some(({ id }) => id === route.address[0])) {
    throw new Error("Durable Object test helpers can only be used with stubs pointing to objects defined within the same worker.");
  }
  const [url, visit]: [string, Visit] = [VISIT_URL + visitCount++, { callback: callback as Visit["callback"] }];
  visits.set(url, visit);
  const response = await fetchOver(route, "Fetcher", [url, { redirect: "manual" }]).finally(() => visits.delete(url));
  if (visit.outcome === undefined) return response;
  if ("error" in visit.outcome) throw visit.outcome.error;
  return visit.outcome.value;
}

export async function runDurableObjectAlarm(stub: unknown): Promise<unknown> {
  routeOfStub("runDurableObjectAlarm", stub);
  return await runInDurableObject(stub, async (object: { alarm?(): unknown }, { storage }: AlarmState) => {
    if ((await storage.getAlarm()) === null) return false;
    await storage.deleteAlarm();
    await object.alarm?.();
    return true;
  });
}

export async function listDurableObjectIds(namespace: unknown): Promise<object[]> {
  const number = namespaceNumberOf(plainOf(namespace));
  if (number === undefined) throw mistypedParameter("listDurableObjectIds", 1, "DurableObjectNamespace");
  // The calls that have been made so far start their objects first.
  await new Promise<void>((resolve) => wakeAfter(0, resolve));
  return ops.op_test_object_ids(number).map((digits) => idOfRunningObject(number, digits, undefined));
}

/** `start` calls an op that answers on a port. Closing that port takes the command back. */
export function command(start: (context: number) => number): { readonly port: Port; readonly done: Promise<void> } {
  const context = currentContext();
  const port = new Port(context, start(context.id));
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  port.expect((reply) => (reply.kind === Kind.Return ? resolve() : reject(fromFailure(reply))));
  return { port, done: promise };
}

function closesSockets(options: unknown): boolean {
  const mode: unknown = (isObject(options) ? Reflect.get(options, "webSockets") : undefined) ?? "hibernate";
  if (mode !== "hibernate" && mode !== "close") throw new TypeError('options.webSockets must be "hibernate" or "close".');
  return mode === "close";
}

function evict(start: (context: number) => number): Promise<void> {
  const { port, done } = command(start);
  return new Promise((resolve, reject) => {
    const timer = wakeInRealTime(EVICTION_PATIENCE_MS, () => {
      port.close();
      reject(new Error("Timed out waiting to evict Durable Object: it still has active references."));
    });
    done.finally(() => timer.cancel()).then(resolve, reject);
  });
}

export async function evictDurableObject(stub: unknown, options?: unknown): Promise<void> {
  const route = routeOfStub("evictDurableObject", stub);
  const [namespace, id] = route.address as readonly [number, string, unknown];
  route.connect();
  await evict((context) => ops.op_test_evict(context, namespace, id, closesSockets(options)));
}

export async function evictAllDurableObjects(options?: unknown): Promise<void> {
  await evict((context) => ops.op_test_evict_all(context, closesSockets(options)));
}

export async function abortAllDurableObjects(): Promise<void> {
  await command((context) => ops.op_test_abort_all(context)).done;
}

export async function reset(): Promise<void> {
  await command((context) => ops.op_test_erase_all(context)).done;
}
