// `node:path`.
import * as posixPaths from "path-unified/posix";
import * as win32Paths from "path-unified/win32";
import { invalidArgType } from "./errors.ts";
import type { Callback } from "./validators.ts";

/** The package has its own class and wording for a bad argument. */
function withNodeErrors(action: Callback): Callback {
  return (...values) => {
    try {
      return action(...values);
    } catch (error) {
      const { name, message } = error as Error;
      if (name !== "ERR_INVALID_ARG_TYPE") throw error;
      const [, argument, type] = /"(.+?)" \w+ must be (?:of type|an instance of) (\w+)/.exec(message)!;
      throw invalidArgType(
        argument,
        type,
        type === "string" ? values.find((value) => typeof value !== type) : values[0],
      );
    }
  };
}

function flavour(name: string, functions: object): Record<string, unknown> {
  const matchesGlob = (): never => {
    throw new Error(`path.${name}.matchesGlob() is not implemented.`);
  };
  const { default: _default, ...members } = functions as Record<string, unknown>;
  for (const [key, member] of Object.entries(members)) {
    if (typeof member === "function") members[key] = withNodeErrors(member as Callback);
  }
  return { ...members, matchesGlob };
}

export const posix = flavour("posix", posixPaths);
export const win32 = flavour("win32", win32Paths);
for (const paths of [posix, win32]) Object.assign(paths, { posix, win32 });
