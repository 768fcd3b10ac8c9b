// `node:module`.
import { requireModule, resolveModule } from "../worker/modules.ts";
import { invalidArgValue, unimplemented } from "./errors.ts";
import { MODULE_NAMES } from "./table.ts";

const ONLY_WITH_PREFIX = ["sqlite", "test"];
const REFUSED =
  "Module SourceMap findPackageJSON findSourceMap register registerHooks runMain setSourceMapsSupport " +
  "stripTypeScriptTypes syncBuiltinESMExports wrap _debug _findPath _initPaths _load _nodeModulePaths _preloadModules " +
  "_resolveFilename _resolveLookupPaths";

function createRequire(from: unknown): (specifier: string) => unknown {
  const path = `${from}`;
  if (!/^(\/|file:)/.test(path)) {
    throw invalidArgValue(
      "path",
      path,
      "The argument must be a file URL object, a file URL string, or an absolute path string.",
    );
  }
  return (specifier) => requireModule(resolveModule(`${specifier}`, path.startsWith("/") ? path : decodeURIComponent(path.replace(/^file:\/*/, "/")), true));
}

const refused = unimplemented("module", REFUSED);

export default Object.assign(refused.Module, refused, {
  builtinModules: Object.freeze(MODULE_NAMES.filter((name) => !ONLY_WITH_PREFIX.includes(name)).sort()),
  constants: { compileCacheStatus: { FAILED: 0, ENABLED: 1, ALREADY_ENABLED: 2, DISABLED: 3 } },
  createRequire,
  enableCompileCache() {},
  flushCompileCache() {},
  getCompileCacheDir() {},
  getSourceMapsSupport: () => ({ enabled: false, nodeModules: false, generatedCode: false }),
  globalPaths: [],
  isBuiltin: (name: string) =>
    MODULE_NAMES.includes(`${name}`.replace(/^node:/, "")) && !ONLY_WITH_PREFIX.includes(name),
  _cache: Object.create(null),
  _extensions: Object.fromEntries(
    Object.entries(unimplemented("module._extensions", "js json node")).map(([name, load]) => [`.${name}`, load]),
  ),
  _pathCache: Object.create(null),
});
