// `process.exit`, which ends the running request or object, and never the server.
import { currentContext } from "../../core/context.ts";
import { toFailure } from "../../core/failure.ts";
import { currentFrame } from "../../core/frame.ts";
import { log, LogLevel } from "../../core/log.ts";
import { declareOps } from "../../core/ops.ts";
import type { Payload } from "../../core/protocol.ts";
import { resetObject, terminate } from "../../objects/reset.ts";

const ops = declareOps<{ op_request_abort(context: number, description: string, value: Payload): void }>();

export function exit(code = 0): void {
  const { context } = currentFrame();
  if (context === undefined) {
    return log(LogLevel.Warn, "process.exit(...) called without a current request context. Ignoring.");
  }
  const { id } = currentContext();
  const reason = new Error(`The Node.js process.exit(${code | 0}) API was called. Canceling the request.`);
  if (context.isObject) resetObject(context, reason);
  else {
    const { head, body } = toFailure(reason);
    ops.op_request_abort(id, head, body);
    context.forget();
  }
  terminate();
}
