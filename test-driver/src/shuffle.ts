// `--shuffle`: a setup file, which tells js-api/src/testing/shuffle.ts of each test.
import { join } from "node:path";
import type { ViteUserConfig } from "vitest/config";

export const SHUFFLES = process.env.SOLID_WORKERD_TEST_SEED !== undefined;
const NAME = "solid-workerd-shuffle.js";
/** It is not on disk. Its folder is one from which Vitest can be imported. */
export const SHUFFLE_FILE = join(process.cwd(), NAME);
export const SHUFFLE_SOURCE = `import { beforeEach } from "vitest";
import { shuffleVitestTest } from "solid:test-shuffle";
beforeEach(({ task, onTestFinished }) => shuffleVitestTest(task, onTestFinished));`;

export const resolveShuffleFile = (id: string): string | undefined => (id.endsWith(`/${NAME}`) ? SHUFFLE_FILE : undefined);

/** Does nothing in a plain run. */
export function addShuffleFile(config: ViteUserConfig): void {
  if (!SHUFFLES) return;
  const test = (config.test ??= {});
  test.setupFiles = [SHUFFLE_FILE, test.setupFiles ?? []].flat();
}
