// `node:path`.
import * as posixPaths from "path-unified/posix";
import * as win32Paths from "path-unified/win32";

function flavour(name: string, functions: object): Record<string, unknown> {
  const matchesGlob = (): never => {
    throw new Error(`path.${name}.matchesGlob() is not implemented.`);
  };
  const { default: _default, ...members } = functions as Record<string, unknown>;
  return { ...members, matchesGlob };
}

export const posix = flavour("posix", posixPaths);
export const win32 = flavour("win32", win32Paths);
for (const paths of [posix, win32]) Object.assign(paths, { posix, win32 });
