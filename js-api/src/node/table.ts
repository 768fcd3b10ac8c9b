// Node's modules: which script provides each, and to which Workers.
//
// To add a module, write a file under src/node/ and name it here. Each file there is a script of its own, evaluated on
// first use, so its top level may use ops and flags. It imports other files of js-api and pinned npm packages in the
// ordinary way, and there is one instance of each; `loadScript` in loader.ts puts an import off until it is needed.
// The module's exports are the file's, plus the properties of its default export. Without a default export, an object
// of the named ones serves as it. "file.ts#name" makes that one export the module, and "file.ts#name()" what it returns.
import { type Flag, flags } from "../core/flags.ts";

/** A script, or null where unenv's will do, and the flag without which workerd lacks the module. */
type Entry = readonly [script: string | null, flag?: Flag];

const MODULES: Readonly<Record<string, Entry>> = {
  _stream_duplex: ["node/stream/index.ts#Duplex"],
  _stream_passthrough: ["node/stream/index.ts#PassThrough"],
  _stream_readable: ["node/stream/index.ts#Readable"],
  _stream_transform: ["node/stream/index.ts#Transform"],
  _stream_wrap: ["node/host-modules.ts#streamWrap()", "enable_nodejs_stream_wrap_module"],
  _stream_writable: ["node/stream/index.ts#Writable"],
  assert: ["node/assert/index.ts"],
  "assert/strict": ["node/assert/index.ts"],
  async_hooks: ["node/async-hooks.ts"],
  buffer: ["node/buffer/index.ts"],
  child_process: ["node/host-modules.ts#childProcess()", "enable_nodejs_child_process_module"],
  cluster: ["node/host-modules.ts#cluster()", "enable_nodejs_cluster_module"],
  console: ["node/console.ts", "enable_nodejs_console_module"],
  constants: [null],

  crypto: ["node/crypto/index.ts"],

  dgram: ["node/host-modules.ts#dgram()", "enable_nodejs_dgram_module"],
  diagnostics_channel: ["node/diagnostics-channel.ts"],
  domain: [null, "enable_nodejs_domain_module"],
  events: ["node/events/index.ts"],
  fs: ["node/fs/index.ts", "enable_nodejs_fs_module"],
  "fs/promises": ["node/fs/index.ts#promises", "enable_nodejs_fs_module"],
  http2: ["node/host-modules.ts#http2()", "enable_nodejs_http2_module"],
  inspector: ["node/host-modules.ts#inspector()", "enable_nodejs_inspector_module"],
  "inspector/promises": ["node/host-modules.ts#inspectorPromises()", "enable_nodejs_inspector_module"],
  module: ["node/module.ts"],
  os: ["node/os.ts", "enable_nodejs_os_module"],
  path: ["node/path.ts#posix"],
  "path/posix": ["node/path.ts#posix"],
  "path/win32": ["node/path.ts#win32"],
  perf_hooks: ["node/perf-hooks.ts", "enable_nodejs_perf_hooks_module"],
  process: ["node/process/index.ts"],
  punycode: [null, "enable_nodejs_punycode_module"],
  querystring: [null],
  readline: [null, "enable_nodejs_readline_module"],
  "readline/promises": [null, "enable_nodejs_readline_module"],
  repl: ["node/host-modules.ts#repl()", "enable_nodejs_repl_module"],
  sqlite: ["node/host-modules.ts#sqlite()", "enable_nodejs_sqlite_module"],
  stream: ["node/stream/index.ts"],
  "stream/consumers": ["node/stream/consumers.ts"],
  "stream/promises": ["node/stream/index.ts#promises"],
  "stream/web": ["node/stream/web.ts"],
  string_decoder: ["node/string-decoder.ts"],
  sys: ["node/util/index.ts"],
  test: ["node/test.ts"],
  timers: ["node/timers.ts"],
  "timers/promises": ["node/timers.ts#promises"],
  trace_events: [null, "enable_nodejs_trace_events_module"],
  tty: [null, "enable_nodejs_tty_module"],
  url: ["node/url.ts"],
  util: ["node/util/index.ts"],
  "util/types": ["node/util/types.ts"],
  v8: ["node/host-modules.ts#v8()", "enable_nodejs_v8_module"],
  vm: ["node/host-modules.ts#vm()", "enable_nodejs_vm_module"],
  wasi: ["node/host-modules.ts#wasi()", "enable_nodejs_wasi_module"],
  worker_threads: ["node/host-modules.ts#workerThreads()", "enable_nodejs_worker_threads_module"],
  zlib: ["node/zlib/index.ts"],

  // The network.
  _http_agent: ["node/net/http/agent.ts", "enable_nodejs_http_modules"],
  _http_client: ["node/net/http/client.ts", "enable_nodejs_http_modules"],
  _http_common: ["node/net/http/common.ts", "enable_nodejs_http_modules"],
  _http_incoming: ["node/net/http/incoming.ts", "enable_nodejs_http_modules"],
  _http_outgoing: ["node/net/http/outgoing.ts", "enable_nodejs_http_modules"],
  _http_server: ["node/net/http/index.ts", "enable_nodejs_http_server_modules"],
  _tls_common: ["node/net/tls.ts"],
  _tls_wrap: ["node/net/tls.ts"],
  dns: ["node/net/dns/index.ts"],
  "dns/promises": ["node/net/dns/index.ts#promises"],
  http: ["node/net/http/index.ts", "enable_nodejs_http_modules"],
  https: ["node/net/http/https.ts", "enable_nodejs_http_modules"],
  net: ["node/net/index.ts"],
  tls: ["node/net/tls.ts"],
};

export const MODULE_NAMES: readonly string[] = Object.keys(MODULES);

export function scriptOf(name: string): string | undefined {
  if (!Object.hasOwn(MODULES, name)) return undefined;
  if (!flags.nodejs_compat && !flags.nodejs_compat_v2 && !(flags.nodejs_als && name === "async_hooks")) return undefined;
  const [script, flag] = MODULES[name];
  if (flag === undefined || flags[flag]) return script ?? `unenv/node/${name}`;
  // Wrangler fills workerd's gaps from unenv, which has none of the modules that start with an underscore.
  return flags.nodejs_compat_v2 && !name.startsWith("_") ? `unenv/node/${name}` : undefined;
}
