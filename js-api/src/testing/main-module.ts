// The Worker's main module comes from Vitest, so tests and handlers share its instance and its mocks.
import { type Frame, runInFrame } from "../core/frame.ts";
import { setMainLoader } from "../worker/late-main.ts";
import { fillExports, guessExports } from "../worker/loopback.ts";
import { setMainExports, settings } from "../worker/settings.ts";
import type { RunnerSettings } from "./wire.ts";

type Exports = Readonly<Record<string, unknown>>;

export interface Importer {
  import(path: string): Promise<Exports>;
  /** Undefined unless the module has been evaluated, and not reset since. */
  current(path: string): Exports | undefined;
}

const NO_MAIN = "The tests call the Worker, but neither the Vitest nor the Wrangler configuration gives its `main`.";

function failWith(error: unknown): void {
  const get = (): never => {
    throw error;
  };
  setMainExports(new Proxy({}, { get }));
}

/** Its top level runs in `frame`, as that of a test file does. */
export function importMainLate({ main, additionalExports }: RunnerSettings, importer: Importer, frame: Frame): void {
  const known = ["default", ...settings.namespaces.map(({ className }) => className), ...additionalExports];
  if (main === undefined) {
    guessExports(known, () => false);
    return failWith(new Error(NO_MAIN));
  }
  let inService: Exports | undefined;
  let loading: Promise<void> | undefined;
  const use = (exports: Exports): void => {
    if (exports === inService) return;
    setMainExports((inService = exports));
    fillExports();
  };
  const fail = (error: unknown): void => {
    inService = undefined;
    failWith(error);
  };
  const useCurrent = (): boolean => {
    const current = loading ? undefined : importer.current(main);
    if (current !== undefined) use(current);
    return current !== undefined;
  };
  guessExports(known, useCurrent);
  setMainLoader(() => {
    if (useCurrent()) return undefined;
    // All who wait go on together, in the order in which they came.
    return (loading ??= runInFrame(frame, () => importer.import(main).then(use, fail).finally(() => (loading = undefined))));
  });
}
