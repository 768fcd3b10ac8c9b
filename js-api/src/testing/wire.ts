// What the tests' isolate and test-driver/ say to each other. Both compile against this file.

export type ModuleKind = "Esm" | "CommonJs" | "Text" | "Data" | "Wasm" | "Json";

export interface ModuleFile {
  readonly path: string;
  readonly kind: ModuleKind;
}

/** The first message. */
export interface RunnerSettings {
  readonly topic: "settings";
  readonly cwd: string;
  /** For the bytecode of Vitest and of Node's modules. */
  readonly cacheFolder: string;
  readonly shuffles: boolean;
  readonly hasColours: boolean;
  /** The path of the module `vitest/worker`. */
  readonly vitestWorker: string;
  /** Only for Vitest 3 and earlier, whose `vitestWorker` is `dist/worker.js`. */
  readonly vitest3: Vitest3Settings | undefined;
  readonly main: string | undefined;
  /** Names that `exports` has before the main module is loaded. */
  readonly additionalExports: readonly string[];
  /** Wrangler's `define`: global names, and the source of their values. */
  readonly define: Readonly<Record<string, string>>;
}

export interface Vitest3Settings {
  readonly isolatesStorage: boolean;
  /** The path of the pool package's copy of undici's `MockAgent`. */
  readonly mockAgent: string | undefined;
}

/** `context` is what Vitest gives to a thread. */
export interface Vitest3Run {
  readonly topic: "vitest3-run";
  readonly method: "run" | "collect";
  readonly context: Readonly<Record<string, unknown>> & { readonly config: Readonly<Record<string, unknown>> & { readonly snapshotOptions: object } };
}

export interface Vitest3End {
  readonly topic: "vitest3-end";
  /** Of the error that ended it early. */
  readonly trace: string | undefined;
}

/** Between Vitest's own two halves. */
export interface VitestMessage {
  readonly topic: "vitest";
  readonly body: unknown;
}

/** Of the Worker under test. Its `props` have the `index` of a function that the configuration gives as a service. */
export const NODE_ENTRYPOINT = "solid:node";

export interface ServiceRequest {
  readonly url: string;
  readonly method: string;
  readonly headers: [string, string][];
  readonly body: ArrayBuffer | null;
}

export interface ServiceHead {
  readonly status: number;
  readonly statusText: string;
  readonly headers: [string, string][];
  readonly bodyId: number | undefined;
}

/** A request is answered with a head. Its body is then asked for, a chunk at a time, until there is none. */
export interface ServiceCall {
  readonly topic: "service";
  readonly id: number;
  readonly step: { readonly index: number; readonly request: ServiceRequest } | { readonly bodyId: number; readonly cancels: boolean };
}

export interface ServiceAnswer {
  readonly topic: "service";
  readonly id: number;
  readonly answer: Answer;
}

/** What the isolate has just turned to. */
export interface Progress {
  readonly topic: "progress";
  readonly file: string;
  readonly test: string | undefined;
  readonly timeoutMs: number | undefined;
}

/** The isolate sends it back, to show that it is not stuck. */
export interface Ping {
  readonly topic: "ping";
}

export type FromDriver = Vitest3Run | Ping | RunnerSettings | VitestMessage | ServiceAnswer;
export type FromRunner = Vitest3End | Ping | Progress | ServiceCall | VitestMessage | { readonly topic: "ready" } | { readonly topic: "failed"; readonly trace: string };

export interface Questions {
  /** Null for a file that its package leaves out of browser builds. */
  resolveModule(specifier: string, importer: string, isRequire: boolean): Promise<ModuleFile | null>;
  /** Null if there is no such file. */
  readSnapshot(path: string): Promise<string | null>;
  saveSnapshot(path: string, text: string): Promise<void>;
  removeSnapshot(path: string): Promise<void>;
  /** Gives the path of the file. */
  saveCoverage(json: string): Promise<string>;
}

export type Answer = { readonly value: unknown } | { readonly error: string };
