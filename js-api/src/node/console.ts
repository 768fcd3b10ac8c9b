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
  let indent = "";
  const print = (text: string, level: number): unknown =>
    (level > LEVELS.log ? stderr! : stdout).write(text.replace(/^(?=.)/gm, indent));
  // deno_web's methods keep count, time and draw tables.
  const methods = { ...new Formatter(print) };
  for (const [name, level] of Object.entries(LEVELS)) {
    methods[name] = (...values) => void print(`${format(...values)}\n`, level);
  }
  methods.group = methods.groupCollapsed = (...label) => {
    if (label.length > 0) methods.log(...label);
    indent += "  ";
  };
  methods.groupEnd = () => void (indent = indent.slice(2));
  return Object.assign(this instanceof Console ? this : Object.create(Console.prototype), methods);
}

export default Object.assign(console, unimplemented("Console", "context createTask"), { Console });
