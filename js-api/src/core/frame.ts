// Says on whose behalf code is running. V8 carries the frame from each `await` to its continuation.
import { core } from "ext:core/mod.js";
import type { Context } from "./context.ts";

export interface Frame {
  /** Absent at global scope. */
  readonly context: Context | undefined;
  /** The values of `AsyncLocalStorage`. */
  readonly locals: ReadonlyMap<object, unknown> | undefined;
}

export const GLOBAL_FRAME: Frame = { context: undefined, locals: undefined };

const { getAsyncContext, setAsyncContext } = core;

export function currentFrame(): Frame {
  return (getAsyncContext() as Frame | undefined) ?? GLOBAL_FRAME;
}

/** For the start of a turn, which has no frame to go back to. */
export function enterFrame(frame: Frame): void {
  setAsyncContext(frame);
}

export function runInFrame<Result>(frame: Frame, run: () => Result): Result {
  const outer = getAsyncContext();
  setAsyncContext(frame);
  let result: Result;
  try {
    result = run();
  } finally {
    setAsyncContext(outer);
  }
  return result;
}
