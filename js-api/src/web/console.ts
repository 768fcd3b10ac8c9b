// `console`. As in workerd, five methods print and the others serve only a debugger.
import { log, LogLevel } from "../core/log.ts";
import { formatValues } from "./inspect.ts";

const LEVELS = {
  debug: LogLevel.Debug,
  error: LogLevel.Error,
  info: LogLevel.Info,
  log: LogLevel.Info,
  warn: LogLevel.Warn,
};

const SILENT_METHODS =
  "dir dirxml table trace group groupCollapsed groupEnd clear count countReset assert profile profileEnd time timeLog " +
  "timeEnd timeStamp";

export const console: Record<string, (...values: unknown[]) => unknown> = Object.create({});

for (const [name, level] of Object.entries(LEVELS)) {
  Object.assign(console, { [name]: (...values: unknown[]) => log(level, formatValues(values)) });
}
for (const name of SILENT_METHODS.split(" ")) Object.assign(console, { [name]() {} });
Object.assign(console, { context: () => ({ ...console }) });
Object.defineProperty(console, Symbol.toStringTag, { value: "console", configurable: true });
