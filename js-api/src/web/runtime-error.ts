// Reasons that workerd passes through its own exceptions, which keep only an error's class and message.
import { fromFailure, toFailure } from "../core/failure.ts";
import { isDOMException } from "./dom-exception.ts";

export function asThrownByRuntime(reason: unknown): unknown {
  return isDOMException(reason) ? reason : fromFailure(toFailure(reason));
}

/** What those who wait on one of the runtime's streams hear when it is cancelled. */
export function cancellationError(reason: unknown): unknown {
  return reason === undefined ? new Error("Stream was cancelled.") : asThrownByRuntime(reason);
}
