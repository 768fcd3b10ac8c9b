// `process.exit`, which ends the running request or object, and never the server.
import { currentContext } from "../../core/context.ts";
import { currentFrame } from "../../core/frame.ts";
import { log, LogLevel } from "../../core/log.ts";
import { abortRequest, resetObject, terminate } from "../../objects/reset.ts";

export function exit(code = 0): void {
  if (currentFrame().context === undefined) {
    return log(LogLevel.Warn, "process.exit(...) called without a current request context. Ignoring.");
  }
  const context = currentContext();
  const reason = new Error(`The Node.js process.exit(${code | 0}) API was called. Canceling the request.`);
  if (context.isObject) resetObject(context, reason);
  else abortRequest(context, reason);
  terminate();
}
