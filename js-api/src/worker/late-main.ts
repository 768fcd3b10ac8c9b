// Under `solid-workerd test`, the main module is imported when it is first needed, so that a test's mocks apply to it.
import type { Context } from "../core/context.ts";
import { type Message, Port } from "../core/port.ts";

/** Undefined if the exports are up to date. It never rejects: after a failure, it is `exportNamed` that throws. */
type MainLoader = () => Promise<void> | undefined;

export let loadMain: MainLoader | undefined;

export function setMainLoader(loader: MainLoader): void {
  loadMain = loader;
}

/** Says whether it took the call. */
type Interceptor = (context: Context, address: string, call: Message) => boolean;

/** For entrypoints that the test runner has, which must not wait for the main module. */
export let interceptCall: Interceptor | undefined;

export function setInterceptor(interceptor: Interceptor): void {
  interceptCall = interceptor;
}

/**
 * Waits for what another context will settle, as for I/O of the running one: a request does not count as hung
 * meanwhile, and an object hears of it through its input gate.
 */
export function asOwnEvent<Value>(promise: Promise<Value>): Promise<Value> {
  const [near, far] = Port.pair();
  const close = (): void => far.close();
  promise.then(close, close);
  return new Promise((resolve) => near.listen(() => resolve(promise)));
}
