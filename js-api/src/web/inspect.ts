// Values as text for the log, in the style of Node's `util.inspect`, which workerd uses.
import { inspectArgs } from "ext:deno_web/01_console.js";

const OPTIONS = { depth: 2, colors: false, breakLength: 80, quotes: ["'", '"', "`"] };

/** The line that `console.log(...values)` prints. */
export function formatValues(values: readonly unknown[]): string {
  return inspectArgs(values, OPTIONS);
}

export function inspect(value: unknown): string {
  return formatValues(["%O", value]);
}
