// Ends a request, or discards an instance with its uncommitted writes. Its callers get the error.
import { Context } from "../core/context.ts";
import { toFailure } from "../core/failure.ts";
import { logUncaught } from "../core/log.ts";
import { declareOps } from "../core/ops.ts";
import { FailureFlag, type Payload } from "../core/protocol.ts";

const ops = declareOps<{
  op_object_abort(context: number, retryAlarm: boolean, flags: number, description: string, value: Payload): void;
  op_request_abort(context: number, description: string, value: Payload): void;
  op_terminate(): void;
}>();

export function resetObject(context: Context, cause: unknown, extraFlags = 0, retryAlarm = true): void {
  if (context.ended || !Context.is(context)) return;
  const { code, head, body } = toFailure(cause, FailureFlag.ObjectReset | extraFlags);
  ops.op_object_abort(context.id, retryAlarm, code, head, body);
  context.forget();
  logUncaught(cause, "Durable Object reset:");
}

export function abortRequest(context: Context, reason: unknown): void {
  const { head, body } = toFailure(reason);
  ops.op_request_abort(context.id, head, body);
  context.forget();
}

/** Stops JavaScript here, without running `catch` or `finally` blocks. */
export function terminate(): never {
  ops.op_terminate();
  for (;;);
}
