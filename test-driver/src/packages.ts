// Cloudflare's packages in the project, which are never imported.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

export const POOL_PACKAGE = "@cloudflare/vitest-pool-workers";

/** Finds a file of the pool package, whether or not it exports that. */
export function findInPoolPackage(root: string, file: string): string | undefined {
  const folders = createRequire(join(root, "/")).resolve.paths(POOL_PACKAGE) ?? [];
  return folders.map((folder) => join(folder, POOL_PACKAGE, file)).find(existsSync);
}
