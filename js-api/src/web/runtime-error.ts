// Reasons that workerd passes through its own exceptions, which keep only an error's class and message.
import { fromFailure, toFailure } from "../core/failure.ts";
import { isDOMException } from "./dom-exception.ts";

export function asThrownByRuntime(reason: unknown): unknown {
  return isDOMException(reason) ? reason : fromFailure(toFailure(reason));
}
