// workerd's own `process`. Its facts are the fixed ones that workerd gives, never the host's.
import { flags } from "../../core/flags.ts";
import { log, LogLevel } from "../../core/log.ts";
import { EventTarget } from "../../web/event-target.ts";
import { formatValues } from "../../web/inspect.ts";
import { invalidArgType, invalidArgValue, nodeError, outOfRange, unimplemented } from "../errors.ts";
import { EventEmitter } from "../events/emitter.ts";
import { loadScript, requireNodeModule } from "../loader.ts";
import type { Callback } from "../validators.ts";
import { env } from "./env.ts";
import { exit } from "./exit.ts";
import { chdir, cwd } from "./folder.ts";
import { nextTick } from "./for-packages.ts";

const NODE_VERSION = flags.nodejs_process_version_24 ? "24.21.0" : "22.23.4";
const COMPONENTS =
  "v8 modules zlib brotli zstd ares napi llhttp nghttp2 acorn ada simdutf nbytes ncrypto uvwasi uv openssl sqlite icu " +
  "undici simdjson unicode cldr tz cjs_module_lexer amaro merve";
const RESOURCES =
  "userCPUTime systemCPUTime maxRSS sharedMemorySize unsharedDataSize unsharedStackSize minorPageFault majorPageFault " +
  "swappedOut fsRead fsWrite ipcSent ipcReceived signalsCount voluntaryContextSwitches involuntaryContextSwitches";
const REFUSED =
  "binding cpuUsage dlopen execve getActiveResourcesInfo hasUncaughtExceptionCaptureCallback kill " +
  "setUncaughtExceptionCaptureCallback threadCpuUsage _kill _linkedBinding";
const WITHOUT_EFFECT =
  "ref unref setSourceMapsEnabled _debugEnd _debugProcess _startProfilerIdleNotifier _stopProfilerIdleNotifier _tickCallback";

const process = new EventEmitter();

function each<Value>(names: string, value: Value): Record<string, Value> {
  return Object.fromEntries(names.split(" ").map((name) => [name, value]));
}

function hrtime(since?: [number, number]): [number, number] {
  if (since !== undefined && !Array.isArray(since)) throw invalidArgType("time", "tuple of integers", since);
  if (since !== undefined && since.length !== 2) throw outOfRange("time", "2", since);
  const nowMs = Date.now();
  const [seconds, nanoseconds] = [
    Math.floor(nowMs / 1000) - (since?.[0] ?? 0),
    (nowMs % 1000) * 1e6 - (since?.[1] ?? 0),
  ];
  return nanoseconds < 0 ? [seconds - 1, nanoseconds + 1e9] : [seconds, nanoseconds];
}
hrtime.bigint = (): bigint => BigInt(Date.now()) * 1_000_000n;

function umask(mask: unknown = 0): number {
  if (typeof mask !== "string" && typeof mask !== "number") throw invalidArgType("mask", "number", mask);
  const isValid = typeof mask === "string" ? /^[0-7]+$/.test(mask) : mask >>> 0 === mask;
  if (!isValid) throw invalidArgValue("mask", mask, "must be a 32-bit unsigned integer or an octal string");
  return 0o22;
}

function emitWarning(warning: unknown, typeOrOptions?: unknown, code?: unknown): void {
  if (!["undefined", "string", "function", "object"].includes(typeof typeOrOptions) || Array.isArray(typeOrOptions)) {
    throw invalidArgType("options", "object", typeOrOptions);
  }
  if (typeof warning !== "string" && !(warning instanceof Error))
    throw invalidArgType("warning", "string or Error", warning);
  const options: { type?: unknown; code?: unknown; detail?: unknown } =
    typeof typeOrOptions === "object" ? { ...typeOrOptions } : { type: typeOrOptions, code };
  const error = typeof warning === "string" ? Object.assign(new Error(warning), { name: "Warning" }) : warning;
  for (const [field, value] of Object.entries({ name: options.type, code: options.code, detail: options.detail })) {
    if (typeof value === "string" && value !== "") Reflect.set(error, field, value);
  }
  nextTick(() => process.emit("warning", error));
}

function loadEnvFile(path: unknown = ".env"): void {
  const text = requireNodeModule<Record<string, Callback>>("fs")!.readFileSync(path, "utf8");
  Object.assign(env, requireNodeModule<Record<string, Callback>>("util")!.parseEnv(text));
}

function identityChange(syscall: string): [string, Callback] {
  const change: Callback = (id) => {
    if (id !== 0 || syscall.endsWith("groups")) {
      throw Object.assign(nodeError("EPERM", "operation not permitted"), { errno: -1, syscall });
    }
  };
  return [syscall, change];
}

/** The web platform's events about promises reach `process` only once it has a listener for them. */
function forwardRejections(): void {
  type Forwarded = { reason: unknown; promise: unknown };
  const forwarders = new Map<unknown, (event: Forwarded) => unknown>([
    ["unhandledRejection", ({ reason, promise }) => process.emit("unhandledRejection", reason, promise)],
    ["rejectionHandled", ({ promise }) => process.emit("rejectionHandled", promise)],
  ]);
  process.on("newListener", (name: string) => {
    if (!forwarders.has(name)) return;
    Reflect.apply(EventTarget.prototype.addEventListener, globalThis, [name.toLowerCase(), forwarders.get(name)]);
  });
}

export function makeProcess(basics: object): object {
  const assert: Callback = (...values) => requireNodeModule<Callback>("assert")!(...values);
  Object.assign(
    process,
    basics,
    unimplemented("process", REFUSED),
    each(WITHOUT_EFFECT, () => {}),
    {
      ...each("getegid geteuid getgid getuid uptime availableMemory constrainedMemory", () => 0),
      ...each("connected noDeprecation sourceMapsEnabled throwDeprecation traceDeprecation _exiting", false),
      ...each("exitCode _channel _disconnect _handleQueue _pendingMessage _send", undefined),
      ...each("send _fatalException", () => false),
      ...each("_getActiveHandles _getActiveRequests", () => []),
      ...Object.fromEntries("setegid seteuid setgid setuid setgroups initgroups".split(" ").map(identityChange)),
      version: `v${NODE_VERSION}`,
      versions: { node: NODE_VERSION, ...each(COMPONENTS, "") },
      release: { name: "node", lts: true, sourceUrl: "", headersUrl: "" },
      config: Object.freeze({
        target_defaults: Object.freeze({ default_configuration: "Release" }),
        variables: Object.freeze({ host_arch: "x64", target_arch: "x64", v8_enable_i18n_support: 1 }),
      }),
      title: "workerd",
      argv: ["workerd"],
      argv0: "workerd",
      execArgv: [],
      execPath: "",
      arch: "x64",
      pid: 1,
      ppid: 0,
      debugPort: 0,
      channel: null,
      allowedNodeEnvironmentFlags: new Set(),
      moduleLoadList: [],
      _preload_modules: [],
      finalization: unimplemented("process.finalization", "register registerBeforeExit unregister"),
      permission: unimplemented("process.permission", "has"),
      report: {
        ...each("compact reportOnFatalError reportOnSignal reportOnUncaughtException excludeNetwork excludeEnv", false),
        ...unimplemented("process.report", "writeReport"),
        directory: "",
        filename: "",
        signal: "SIGUSR2",
        getReport: () => ({}),
      },
      assert: flags.remove_nodejs_compat_eol_v23 ? undefined : assert,
      abort: () => exit(1),
      reallyExit: exit,
      getgroups: () => [0],
      getSourceMapsSupport: () => ({ enabled: false, nodeModules: false, generatedCode: false }),
      memoryUsage: () => each("rss heapTotal heapUsed external arrayBuffers", 0),
      resourceUsage: () => each(RESOURCES, 0),
      openStdin: () => Reflect.get(process, "stdin"),
      _rawDebug: (...values: unknown[]) => log(LogLevel.Info, formatValues(values)),
      chdir,
      cwd,
      emitWarning,
      hrtime,
      loadEnvFile,
      umask,
    },
  );
  // Most code wants `process.env` alone, and should not load streams for it.
  for (const name of ["stdin", "stdout", "stderr"]) {
    const set = (value: unknown): unknown => Object.defineProperty(process, name, { value, writable: true });
    const get = (): unknown => loadScript("node/process/stdio.ts")[name];
    Object.defineProperty(process, name, { get, set, enumerable: true, configurable: true });
  }
  forwardRejections();
  return Object.defineProperty(process, Symbol.toStringTag, { value: "process", configurable: true });
}
