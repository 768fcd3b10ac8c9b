// Work that goes on after the reply.
import { currentContext } from "../core/context.ts";
import { logUncaught } from "../core/log.ts";

export function waitUntil(promise: unknown): void {
  const context = currentContext();
  context.retain();
  Promise.resolve(promise).then(
    () => context.release(),
    (error: unknown) => {
      logUncaught(error, "Uncaught in waitUntil():");
      context.release();
    },
  );
}
