// Starts the worker half of the project's own Vitest, version 4 or later.
import { currentFrame } from "../core/frame.ts";
import { asOwnEvent } from "../worker/late-main.ts";
import { askDriver, onDriverMessage, tellDriver } from "./driver.ts";
import { importFile } from "./evaluation.ts";
import { saveCode } from "./files.ts";
import type { Importer } from "./main-module.ts";
import { lendRealTime } from "./real-time.ts";
import { followProgress } from "./progress.ts";
import { snapshotEnvironment } from "./snapshots.ts";

type Exports = Record<string, unknown>;
type Listener = (message: unknown) => void;

interface ModuleRunner {
  isBrowser?: boolean;
  import(path: string): Promise<Exports>;
  readonly evaluatedModules: { getModuleById(id: string): { evaluated: boolean; exports?: Exports } | undefined };
  readonly transport: { invoke(...parameters: unknown[]): Promise<unknown> };
}

interface SetupContext {
  readonly config: {
    readonly snapshotOptions: { snapshotEnvironment?: object };
    readonly coverage: { readonly enabled: boolean; readonly coverageFilesDirectory?: string };
  };
}

interface VitestWorker {
  init(worker: object): void;
  runBaseTests(method: "run" | "collect", state: unknown, traces: unknown): Promise<void>;
  setupEnvironment(context: SetupContext): Promise<unknown>;
}

/** A call of Vitest's RPC library: its id, method and arguments. */
export interface Call {
  readonly i?: string;
  readonly m?: string;
  readonly a?: readonly unknown[];
}

export const listeners = new Set<Listener>();

export function deliver(message: unknown): void {
  for (const listener of listeners) listener(message);
}

/** Vite knows Node's own modules, and would look for ours on disk. */
export function post(body: Call): void {
  const specifier = body.m === "fetch" ? `${body.a![0]}` : "";
  if (/^(cloudflare:(?!test$)|solid:)/.test(specifier)) deliver({ t: "s", i: body.i, r: { externalize: specifier } });
  else tellDriver({ topic: "vitest", body });
}

function importerOf(runner: ModuleRunner): Importer {
  const current = (path: string): Exports | undefined => {
    const module = runner.evaluatedModules.getModuleById(path);
    return module?.evaluated ? module.exports : undefined;
  };
  return { import: (path) => runner.import(path), current };
}

/** Since version 5, Vitest's workers write their coverage to disk, unless they are browsers. */
function saveCoverageAsBrowser(runner: ModuleRunner): void {
  const triggerCommand = async (command: string, [coverage]: unknown[]): Promise<string> => {
    if (command !== "__vitest_writeCoverageFile") throw new Error(`Vitest's command ${command} is not supported by solid-workerd.`);
    return askDriver("saveCoverage", JSON.stringify(coverage));
  };
  runner.isBrowser = true;
  Reflect.set(globalThis, "__vitest_browser_runner__", { commands: { triggerCommand } });
}

export async function runVitest(workerPath: string, onImporter: (importer: Importer) => void): Promise<void> {
  const { context: ownContext } = currentFrame();
  const takeBackRealTime = lendRealTime();
  const { init, runBaseTests, setupEnvironment } = (await importFile(workerPath).finally(takeBackRealTime)) as VitestWorker;
  onDriverMessage("vitest", ({ body }) => deliver(body));
  let hasCoverage = false;
  let known: ModuleRunner | undefined;
  init({
    post,
    on: (listener: Listener) => listeners.add(listener),
    off: (listener: Listener) => listeners.delete(listener),
    runTests: (state: unknown, traces: unknown) => runBaseTests("run", followProgress(state), traces).finally(saveCode),
    collectTests: (state: unknown, traces: unknown) => runBaseTests("collect", followProgress(state), traces),
    setup(context: SetupContext) {
      context.config.snapshotOptions.snapshotEnvironment = snapshotEnvironment;
      hasCoverage = context.config.coverage.coverageFilesDirectory !== undefined && context.config.coverage.enabled;
      return setupEnvironment(context);
    },
    onModuleRunner(runner: ModuleRunner) {
      if (runner === known) return;
      known = runner;
      if (hasCoverage) saveCoverageAsBrowser(runner);
      const invoke = runner.transport.invoke.bind(runner.transport);
      // For `import()` in a handler.
      runner.transport.invoke = (...parameters) => {
        const { context } = currentFrame();
        return context === undefined || context === ownContext ? invoke(...parameters) : asOwnEvent(invoke(...parameters));
      };
      onImporter(importerOf(runner));
    },
  });
}
