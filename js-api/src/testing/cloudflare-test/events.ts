// The arguments that a test gives to a handler which it calls itself.
import { assertInternal, fieldError, INTERNAL, isObject } from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";
import { log, LogLevel } from "../../core/log.ts";
import { ScheduledController } from "../../cron/scheduled.ts";
import { isRequest, Request } from "../../http/index.ts";
import { URL } from "../../web/url.ts";
import { loopbackExports } from "../../worker/loopback.ts";
import { waitUntilObserver } from "../../worker/wait-until.ts";
import { wakeInRealTime } from "../real-time.ts";
import { mistypedParameter } from "./errors.ts";
import { env } from "./worker.ts";

const WAIT_UNTIL_LIMIT_MS = 30_000;

/** What has been given to the `waitUntil` of each context, and not yet waited for. */
const background = new WeakMap<object, unknown[]>();

/** It stands for no request, so its work goes on in whichever context began it. */
export class ExecutionContext {
  readonly exports = flags.enable_ctx_exports ? loopbackExports : undefined;

  constructor(key: unknown) {
    assertInternal(key);
    background.set(this, []);
  }

  waitUntil(promise: unknown): void {
    if (!(this instanceof ExecutionContext)) throw new TypeError("Illegal invocation");
    background.get(this)!.push(promise);
    waitUntilObserver?.(promise);
  }

  passThroughOnException(): void {}
}

export function createExecutionContext(): ExecutionContext {
  return new ExecutionContext(INTERNAL);
}

/** Undefined if they take too long. */
async function settle(promises: readonly unknown[]): Promise<PromiseSettledResult<unknown>[] | undefined> {
  const late = Promise.withResolvers<undefined>();
  const timer = wakeInRealTime(WAIT_UNTIL_LIMIT_MS, () => late.resolve(undefined));
  return Promise.race([Promise.allSettled(promises), late.promise]).finally(() => timer.cancel());
}

export async function waitOnExecutionContext(ctx: unknown): Promise<void> {
  const pending = background.get(ctx as object);
  if (pending === undefined) {
    throw mistypedParameter("getWaitUntil", 1, "ExecutionContext", "'createExecutionContext()' or 'createPagesEventContext()'");
  }
  await waitForAll(pending);
}

/** Empties `pending`, which may grow meanwhile, and throws what its promises were rejected with. */
export async function waitForAll(pending: unknown[]): Promise<void> {
  const errors: unknown[] = [];
  while (pending.length > 0) {
    const promises = pending.splice(0);
    const results = await settle(promises);
    if (results === undefined) {
      log(LogLevel.Warn, `${promises.length} waitUntil promise(s) did not resolve within ${WAIT_UNTIL_LIMIT_MS / 1000}s and will be abandoned.`);
      pending.length = 0;
    }
    for (const result of results ?? []) if (result.status === "rejected") errors.push(result.reason);
  }
  if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors);
}

export function createScheduledController(options?: { readonly cron?: unknown; readonly scheduledTime?: unknown } | null): object {
  if (options !== undefined && typeof options !== "object") throw mistypedParameter("createScheduledController", 1, "ScheduledOptions");
  return new ScheduledController(INTERNAL, String(options?.cron ?? ""), Number(options?.scheduledTime ?? Date.now()), () => {});
}

interface PagesOptions {
  readonly request: Request;
  readonly functionPath?: string;
  readonly params?: object;
  readonly data?: object;
  readonly next?: (request: Request) => unknown;
}

const PAGES_FIELDS = { functionPath: "string", next: "function", params: "object", data: "object" } as const;

export function createPagesEventContext(options: PagesOptions): object {
  if (typeof options !== "object" || options === null) throw mistypedParameter("createPagesEventContext", 1, "EventContextInit");
  if (!isRequest(options.request)) throw fieldError("EventContextInit", "request", "Request");
  for (const [field, type] of Object.entries(PAGES_FIELDS)) {
    const value: unknown = Reflect.get(options, field);
    if (value !== undefined && (typeof value !== type || value === null)) throw fieldError("EventContextInit", field, type);
  }
  if (!isObject(env.ASSETS) || !("fetch" in env.ASSETS)) {
    throw new TypeError("Cannot call `createPagesEventContext()` without defining `ASSETS` service binding");
  }
  const { request, functionPath = "", params = {}, data = {} } = options as PagesOptions;
  const ctx = createExecutionContext();
  const event = {
    // The handler may read the body and still pass the request on.
    request: options.next ? request.clone() : request,
    functionPath,
    waitUntil: ctx.waitUntil.bind(ctx),
    passThroughOnException: ctx.passThroughOnException.bind(ctx),
    async next(input?: string | Request, init?: unknown): Promise<unknown> {
      if (options.next === undefined) {
        throw new TypeError("Cannot call `EventContext#next()` without including `next` property in 2nd argument to `createPagesEventContext()`");
      }
      if (input === undefined) return options.next(request);
      return options.next(new Request(typeof input === "string" ? new URL(input, request.url).href : input, init));
    },
    env,
    params,
    data,
  };
  background.set(event, background.get(ctx)!);
  return event;
}
