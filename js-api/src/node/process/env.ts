// `process.env`: the Worker's text and JSON variables, never the host's environment.
import { flags } from "../../core/flags.ts";
import { settings } from "../../worker/settings.ts";
import { invalidArgValue } from "../errors.ts";

const variables: Record<string, string> = {};

function store(name: string | symbol, value: unknown): boolean {
  if (typeof name === "symbol" || typeof value === "symbol")
    throw new TypeError("Cannot convert a symbol value to a string");
  return Reflect.defineProperty(variables, name, {
    value: `${value}`,
    writable: true,
    enumerable: true,
    configurable: true,
  });
}

for (const { name, kind } of flags.nodejs_compat_populate_process_env ? settings.bindings : []) {
  if (kind.type === "var") store(name, typeof kind.value === "string" ? kind.value : JSON.stringify(kind.value));
}

export const env = new Proxy(variables, {
  set: (_, name, value) => store(name, value),

  defineProperty(_, name, descriptor) {
    const refuse = (field: string, rule: string): never => {
      throw invalidArgValue(field, descriptor, `process.env value must ${rule}`);
    };
    if ("get" in descriptor || "set" in descriptor) refuse("descriptor", "not have getter/setter");
    for (const field of ["configurable", "enumerable", "writable"] as const) {
      if (!descriptor[field]) refuse(`descriptor.${field}`, `be ${field}`);
    }
    if (!("value" in descriptor)) refuse("descriptor.value", "be specified explicitly");
    return store(name, descriptor.value);
  },
});
