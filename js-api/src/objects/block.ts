// `blockConcurrencyWhile`, which `storage.transaction` is built on too.
import { currentContext } from "../core/context.ts";
import { FailureFlag } from "../core/protocol.ts";
import { enterSection, wakeAfter } from "../core/wakeups.ts";
import { resetObject } from "./reset.ts";

const TIME_LIMIT_MS = 30_000;
const TIMED_OUT =
  "A call to blockConcurrencyWhile() in a Durable Object waited for too long. The call was canceled and the Durable " +
  "Object was reset.";

/** Never rejects: if `callback` throws or takes too long, the object is reset. */
export function blockConcurrencyWhile<Result>(callback: () => Result | PromiseLike<Result>): Promise<Result> {
  const context = currentContext();
  return new Promise((resolve) => {
    enterSection((leave) => {
      const timeout = wakeAfter(TIME_LIMIT_MS, () => resetObject(context, new Error(TIMED_OUT), FailureFlag.Overloaded));
      const fail = (error: unknown): void => resetObject(context, error);
      try {
        Promise.resolve(callback()).then((result) => {
          if (context.ended) return;
          timeout.cancel();
          leave();
          resolve(result);
        }, fail);
      } catch (error) {
        fail(error);
      }
    });
  });
}
