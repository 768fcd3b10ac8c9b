// `node:console`: the global console, and a `Console` that writes to streams.
import { Console as Formatter } from "ext:deno_web/01_console.js";
import { console } from "../web/console.ts";
import { nodeError, unimplemented } from "./errors.ts";
import { format } from "./util/inspect.ts";

type Output = { write(text: string): unknown };

const LEVELS = { debug: 0, log: 1, info: 1, warn: 2, error: 3 };

function Console(this: unknown, first?: Output | { stdout?: Output; stderr?: Output }, second?: Output): object {
  const { stdout, stderr = stdout } = first && "write" in first ? { stdout: first, stderr: second } : { ...first };
  if (typeof stdout?.write !== "function") {
    throw nodeError("ERR_CONSOLE_WRITABLE_STREAM", "Console expects a writable stream instance for stdout", TypeError);
  }
  const print = (text: string, level: number): unknown => (level > LEVELS.log ? stderr! : stdout).write(text);
  const methods = { ...new Formatter(print) };
  // deno_web's keep count, time, indent and draw tables. Values are formatted as Node does it.
  for (const name of Object.keys(LEVELS)) {
    const write = methods[name];
    methods[name] = (...values) => write("%s", format(...values));
  }
  return Object.assign(this instanceof Console ? this : Object.create(Console.prototype), methods);
}

export default Object.assign(console, unimplemented("Console", "context createTask"), { Console });
