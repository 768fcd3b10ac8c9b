// Where Vitest keeps snapshots. `node:fs` is only in memory here, so the driver reads and writes the files.
import { dirname, resolve } from "path-unified/posix";
import { askDriver } from "./driver.ts";

interface WorkerState {
  readonly rpc: { resolveSnapshotPath(testPath: string): Promise<string> };
}

const VERSION = "1";

export const snapshotEnvironment = {
  getVersion: (): string => VERSION,
  getHeader: (): string => `// Vitest Snapshot v${VERSION}, https://vitest.dev/guide/snapshot.html`,
  resolvePath: (testPath: string): Promise<string> =>
    (Reflect.get(globalThis, "__vitest_worker__") as WorkerState).rpc.resolveSnapshotPath(testPath),
  resolveRawPath: async (testPath: string, path: string): Promise<string> => resolve(dirname(testPath), path),
  readSnapshotFile: async (path: string): Promise<string | null> => askDriver("readSnapshot", path),
  saveSnapshotFile: async (path: string, text: string): Promise<void> => askDriver("saveSnapshot", path, text),
  removeSnapshotFile: async (path: string): Promise<void> => askDriver("removeSnapshot", path),
};
