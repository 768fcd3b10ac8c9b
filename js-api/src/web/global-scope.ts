// The global object: an `EventTarget` that hears of errors and rejections that nothing handled.
import { assertInternal, defineInterface, INTERNAL } from "../core/conversions.ts";
import { logUncaught } from "../core/log.ts";
import { EventTarget, fireEvent } from "./event-target.ts";
import { PromiseRejectionEvent } from "./event-types.ts";

export class WorkerGlobalScope extends EventTarget {
  constructor(key: unknown) {
    assertInternal(key);
    super();
  }
}
defineInterface(WorkerGlobalScope, "WorkerGlobalScope");

export class ServiceWorkerGlobalScope extends WorkerGlobalScope {}
defineInterface(ServiceWorkerGlobalScope, "ServiceWorkerGlobalScope");

const reported = new WeakSet<object>();

/** For a promise that is still without a handler at the end of a turn. Never throws. */
export function reportUnhandledRejection(promise: Promise<unknown>, reason: unknown): void {
  reported.add(promise);
  const event = new PromiseRejectionEvent(INTERNAL, "unhandledrejection", reason, promise);
  if (fireEvent(globalThis, event, true)) logUncaught(reason, "Uncaught (in promise)");
}

/** For a promise that gained a handler after it was rejected. */
export function reportRejectionHandled(promise: Promise<unknown>): void {
  if (!reported.delete(promise)) return;
  fireEvent(globalThis, new PromiseRejectionEvent(INTERNAL, "rejectionhandled", undefined, promise), true);
}
