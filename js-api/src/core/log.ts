// Text for the server's log.
import { core } from "ext:core/mod.js";
import { describeThrown } from "./failure.ts";
import { declareOps } from "./ops.ts";

export const LogLevel = { Debug: 0, Info: 1, Warn: 2, Error: 3, Uncaught: 4 } as const;
export type LogLevel = (typeof LogLevel)[keyof typeof LogLevel];

const ops = declareOps<{ op_log(level: LogLevel, text: string): void }>();

export function log(level: LogLevel, text: string): void {
  ops.op_log(level, text);
}

/** The stack of an error, or the description of anything else. */
export function traceOf(thrown: unknown): string {
  const stack: unknown = core.isNativeError(thrown) ? thrown.stack : undefined;
  return typeof stack === "string" ? stack : describeThrown(thrown);
}

let showUncaught: ((prefix: string, thrown: unknown) => void) | undefined;

/** For a debugger, which is shown the value itself. */
export function watchUncaught(show: (prefix: string, thrown: unknown) => void): void {
  showUncaught = show;
}

export function logUncaught(thrown: unknown, prefix = "Uncaught"): void {
  log(LogLevel.Uncaught, `${prefix} ${traceOf(thrown)}`);
  showUncaught?.(prefix, thrown);
}

let takesFailure: ((thrown: unknown) => boolean) | undefined;

/** For test modules, which such failures fail. What `intercept` returns true for is not logged. */
export function interceptBackgroundFailures(intercept: (thrown: unknown) => boolean): void {
  takesFailure = intercept;
}

/** For what a timer's callback or `waitUntil` work throws. */
export function logBackgroundFailure(thrown: unknown, prefix?: string): void {
  if (!takesFailure?.(thrown)) logUncaught(thrown, prefix);
}
