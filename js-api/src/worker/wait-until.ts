// Work that goes on after the reply.
import { type Context, currentContext } from "../core/context.ts";
import { privateWeakMap } from "../core/guard.ts";
import { logBackgroundFailure } from "../core/log.ts";

interface Watch {
  pending: number;
  hasFailed: boolean;
  onIdle: (() => void) | undefined;
}

const watches = privateWeakMap<Context, Watch>();

/** Only under `solid-workerd test`. It is told of what handlers give to `ctx.waitUntil`. */
export let waitUntilObserver: ((promise: unknown) => void) | undefined;

export function observeWaitUntil(observer: (promise: unknown) => void): void {
  waitUntilObserver = observer;
}

export function waitUntil(promise: unknown): void {
  const context = currentContext();
  const watch = watches.get(context);
  context.retain();
  if (watch) watch.pending++;
  const finish = (): void => {
    if (watch && --watch.pending === 0) watch.onIdle?.();
    context.release();
  };
  Promise.resolve(promise).then(finish, (error: unknown) => {
    logBackgroundFailure(error, "Uncaught in waitUntil():");
    if (watch) watch.hasFailed = true;
    finish();
  });
}

/** The function that it returns waits until no such work is left, and says whether all of it succeeded. */
export function watchWaitUntil(context: Context): () => Promise<boolean> {
  const watch: Watch = { pending: 0, hasFailed: false, onIdle: undefined };
  watches.set(context, watch);
  return async () => {
    while (watch.pending > 0) await new Promise<void>((resolve) => (watch.onIdle = resolve));
    return !watch.hasFailed;
  };
}
