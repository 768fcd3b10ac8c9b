// `blockConcurrencyWhile`, which `storage.transaction` is built on too.
import { type Context, currentContext } from "../core/context.ts";
import { FailureFlag } from "../core/protocol.ts";
import { enterSection, wakeAfter } from "../core/wakeups.ts";
import { resetObject } from "./reset.ts";

const TIME_LIMIT_MS = 30_000;
const MAX_DEPTH = 64;
const TIMED_OUT =
  "A call to blockConcurrencyWhile() in a Durable Object waited for too long. The call was canceled and the Durable " +
  "Object was reset.";

/** How many sections each object has open. Only nested ones can be open together. */
const depths = new WeakMap<Context, number>();

/** If `callback` throws or takes too long, the object is reset. */
export function blockConcurrencyWhile<Result>(callback: () => Result | PromiseLike<Result>): Promise<Result> {
  const context = currentContext();
  const depth = (): number => depths.get(context) ?? 0;
  return new Promise((resolve) => {
    if (depth() >= MAX_DEPTH) throw new Error("blockConcurrencyWhile() calls are nested too deeply.");
    enterSection((leave) => {
      depths.set(context, depth() + 1);
      const timeout = wakeAfter(TIME_LIMIT_MS, () => resetObject(context, new Error(TIMED_OUT), FailureFlag.Overloaded));
      const fail = (error: unknown): void => resetObject(context, error);
      try {
        Promise.resolve(callback()).then((result) => {
          if (context.ended) return;
          timeout.cancel();
          depths.set(context, depth() - 1);
          leave();
          resolve(result);
        }, fail);
      } catch (error) {
        fail(error);
      }
    });
  });
}
