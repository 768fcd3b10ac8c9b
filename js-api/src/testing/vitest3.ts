// Starts the worker half of the project's own Vitest, version 3 or earlier, as if it were one of Vitest's threads.
import { defineBuiltin } from "../core/builtins.ts";
import { currentFrame, type Frame, runInFrame } from "../core/frame.ts";
import { traceOf } from "../core/log.ts";
import { loadScript } from "../node/loader.ts";
import { asOwnEvent } from "../worker/late-main.ts";
import { onDriverMessage, tellDriver } from "./driver.ts";
import { saveCode } from "./files.ts";
import { importFile } from "./evaluation.ts";
import { fetchMock, installFetchMock } from "./fetch-mock.ts";
import type { Importer } from "./main-module.ts";
import { followProgress } from "./progress.ts";
import { lendRealTime } from "./real-time.ts";
import { snapshotEnvironment } from "./snapshots.ts";
import { type Call, deliver, listeners, post } from "./vitest.ts";
import { type RunnerClass, withWorkersHooks } from "./vitest3-runner.ts";
import type { Vitest3Run, Vitest3Settings } from "./wire.ts";

type Exports = Record<string, unknown>;
type Ask = (...parameters: unknown[]) => Promise<unknown>;
type VitestWorker = Record<Vitest3Run["method"], (context: object) => Promise<void>>;

/** vite-node's module runner. */
interface Executor {
  executeId(path: string): Promise<Exports>;
  readonly moduleCache: { get(path: string): { evaluated?: boolean; exports?: Exports; promise?: Promise<Exports> } };
  readonly options: Record<"fetchModule" | "resolveId", Ask>;
}

const RUNNER = "solid:test-runner";

/** A module that threw counts as evaluated too, so only what an import has given is trusted. */
function importerOf(executor: Executor): Importer {
  let imported: Exports | undefined;
  return {
    import: async (path) => (imported = await executor.executeId(path)),
    current: (path) => (executor.moduleCache.get(path).exports === imported ? imported : undefined),
  };
}

/** Vitest 2 sends a line from a timer, which would end with the request that logged it. */
function logIn(frame: Frame): void {
  const console = Reflect.get(globalThis, "console") as Record<string, (...values: unknown[]) => void>;
  for (const name of ["debug", "error", "info", "log", "warn"]) {
    const write = console[name]!;
    console[name] = (...values) => runInFrame(frame, () => write(...values));
  }
}

export async function runVitest3(workerPath: string, settings: Vitest3Settings, onImporter: (importer: Importer) => void): Promise<void> {
  const frame = currentFrame();
  const beside = (file: string): string => workerPath.replace(/[^/]*$/, file);
  installFetchMock(settings.mockAgent);
  defineBuiltin("cloudflare:test-internal", () => ({ ...loadScript("testing/cloudflare-test/index.ts"), fetchMock }));
  const takeBackRealTime = lendRealTime();
  const worker = (await importFile(workerPath)) as VitestWorker;

  const useExecutor = (executor: Executor): void => {
    // For `import()` in a handler.
    for (const name of ["fetchModule", "resolveId"] as const) {
      const ask = executor.options[name];
      executor.options[name] = (...parameters) => {
        const { context } = currentFrame();
        return context === undefined || context === frame.context ? ask(...parameters) : asOwnEvent(ask(...parameters));
      };
    }
    followProgress(Reflect.get(globalThis, "__vitest_worker__"));
    logIn(frame);
    onImporter(importerOf(executor));
  };
  /** Vitest's own runner cannot be imported before the run has begun. */
  const defineRunner = async (): Promise<void> => {
    const { VitestTestRunner } = (await importFile(beside("runners.js"))) as { VitestTestRunner: RunnerClass };
    const { vi } = (await importFile(beside("index.js"))) as { vi: { resetModules(): void } };
    takeBackRealTime();
    const hooks = { isolatesStorage: settings.isolatesStorage, onExecutor: useExecutor, resetModules: () => vi.resetModules() };
    defineBuiltin(RUNNER, () => ({ default: withWorkersHooks(VitestTestRunner, hooks) }));
  };
  const end = (trace?: string): void => {
    saveCode();
    tellDriver({ topic: "vitest3-end", trace });
  };
  const fail = (error: unknown): void => end(traceOf(error));
  const port = {
    addListener: (_: "message", listener: (message: unknown) => void) => listeners.add(listener),
    postMessage(call: Call): void {
      if (call.m === "fetch" && call.a![0] === RUNNER) defineRunner().then(() => post(call), fail);
      else post(call);
    },
  };

  onDriverMessage("vitest", ({ body }) => deliver(body));
  onDriverMessage("vitest3-run", ({ method, context }) => {
    const config = { ...context.config, runner: RUNNER, snapshotOptions: { ...context.config.snapshotOptions, snapshotEnvironment } };
    worker[method]({ ...context, config, port, worker: beside("workers/threads.js") }).then(() => end(), fail);
  });
}
