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
  /** The path of the module `vitest/worker`. */
  readonly vitestWorker: string;
  readonly main: string | undefined;
  /** Wrangler's `define`: global names, and the source of their values. */
  readonly define: Readonly<Record<string, string>>;
}

/** Between Vitest's own two halves. */
export interface VitestMessage {
  readonly topic: "vitest";
  readonly body: unknown;
}

export type FromDriver = RunnerSettings | VitestMessage;
export type FromRunner = VitestMessage | { readonly topic: "ready" } | { readonly topic: "failed"; readonly trace: string };

export interface Questions {
  /** Null for a file that its package leaves out of browser builds. */
  resolveModule(specifier: string, importer: string, isRequire: boolean): Promise<ModuleFile | null>;
  /** Null if there is no such file. */
  readSnapshot(path: string): Promise<string | null>;
  saveSnapshot(path: string, text: string): Promise<void>;
  removeSnapshot(path: string): Promise<void>;
}

export type Answer = { readonly value: unknown } | { readonly error: string };
