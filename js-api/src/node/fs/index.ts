// `node:fs`. Many libraries import it and never use it, so the file system itself loads at the first call.
import unenv from "unenv/node/fs";
import { loadScript } from "../loader.ts";
import type { Callback } from "../validators.ts";
import type { Files } from "./volume.ts";

function currentFiles(paths?: readonly unknown[]): Files {
  return loadScript<typeof import("./volume.ts")>("node/fs/volume.ts").currentFiles(paths);
}

function lazyClass(name: string): object {
  const real = (): Callback => currentFiles()[name];
  return new Proxy(function () {}, {
    apply: (_, _receiver, values) => Reflect.construct(real(), values),
    construct: (_, values, target) => Reflect.construct(real(), values, target),
    get: (_, key) => Reflect.get(real(), key),
  });
}

/** unenv's module gives the names, the constants, and an error for each function that memfs lacks. */
function forwarded(names: object, choose: (files: Files) => Record<string, Callback>): Record<string, unknown> {
  const forward = (name: string, fallback: Callback): Callback =>
    function (...values) {
      // Node ignores the path of a stream that is given a descriptor, but memfs checks it.
      if (name.endsWith("Stream") && Object(values[1]).fd !== undefined) values[0] ??= "";
      const functions = choose(currentFiles(values.slice(0, 1)));
      return (functions[name] ?? fallback).apply(functions, values);
    };
  const members = Object.entries(names).map(([name, value]) => {
    if (typeof value !== "function") return [name, value];
    return [
      name,
      /^[A-Z]/.test(name) ? lazyClass(name) : Object.defineProperty(forward(name, value), "name", { value: name }),
    ];
  });
  return Object.fromEntries(members);
}

export const promises = forwarded(unenv.promises, (files) => files.promises);

const fs: Record<string, unknown> = { ...forwarded(unenv, (files) => files), promises };
for (const name of ["realpath", "realpathSync"]) Object.assign(fs[name] as object, { native: fs[name] });

export default fs;
