// The modules for things that a Worker cannot have: processes, threads, terminals and the engine's insides. As in
// workerd they load, so that libraries can import them, and what would need the host throws and names itself.
import { MessageChannel, MessagePort } from "../web/message-channel.ts";
import { unimplemented } from "./errors.ts";
import { loadScript } from "./loader.ts";

/** unenv's module has the constants and the harmless functions. */
function refusing(name: string, owner: string, refused: string, extras?: object): () => object {
  return () => ({
    ...loadScript<{ default: object }>(`unenv/node/${name}`).default,
    ...unimplemented(owner, refused),
    ...extras,
  });
}

function illegalConstructor(): never {
  throw new TypeError("Illegal constructor");
}

function backup(): never {
  throw new Error("backup is not implemented");
}

export const childProcess = refusing(
  "child_process",
  "child_process",
  "ChildProcess _forkChild exec execFile execFileSync execSync fork spawn spawnSync",
);
export const cluster = (): object =>
  Object.assign(
    loadScript<{ default: object }>("unenv/node/cluster").default,
    unimplemented("cluster", "disconnect fork setupMaster setupPrimary"),
  );
export const dgram = refusing("dgram", "dgram", "createSocket Socket");
export const http2 = refusing(
  "http2",
  "http2",
  "connect createSecureServer createServer Http2ServerRequest Http2ServerResponse performServerHandshake",
);
export const inspector = refusing("inspector", "", "Session");
export const inspectorPromises = refusing(
  "inspector/promises",
  "Inspector",
  "close open url waitForDebugger",
  unimplemented("", "Session"),
);
export const repl = refusing("repl", "", "REPLServer start writer");
export const sqlite = refusing("sqlite", "", "backup", {
  backup,
  DatabaseSync: illegalConstructor,
  StatementSync: illegalConstructor,
});
export const streamWrap = (): object => unimplemented("", "JSStreamSocket").JSStreamSocket;
export const v8 = refusing(
  "v8",
  "",
  "DefaultDeserializer DefaultSerializer Deserializer Serializer deserialize getCppHeapStatistics getHeapSnapshot " +
    "isStringOneByteRepresentation queryObjects serialize setFlagsFromString setHeapSnapshotNearHeapLimit stopCoverage " +
    "takeCoverage writeHeapSnapshot",
);
export const vm = refusing("vm", "", "compileFunction measureMemory runInContext runInNewContext runInThisContext");
export const wasi = refusing("wasi", "", "WASI");
export const workerThreads = refusing(
  "worker_threads",
  "",
  "BroadcastChannel Worker moveMessagePortToContext postMessageToThread",
  {
    MessageChannel,
    MessagePort,
  },
);
