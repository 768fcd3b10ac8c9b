// In watch mode, runs the tests again for changes that Vite's module graph does not show.
import type { Vitest } from "vitest/node";

const followed = new WeakMap<object, Set<string>>();

/** The files need not exist. A change to what one of them imports counts too. */
export function rerunWhenChanged(vitest: Vitest, files: readonly string[]): void {
  if (!vitest.config.watch) return;
  // Before version 3 it is `server`.
  const { watcher } = vitest.vite ?? Reflect.get(vitest, "server");
  const known = followed.get(watcher) ?? new Set();
  if (!followed.has(watcher)) watcher.on("unlink", (file) => known.has(file) && watcher.emit("change", file));
  followed.set(watcher, known);
  for (const file of files.filter((file) => !known.has(file))) {
    known.add(file);
    vitest.config.forceRerunTriggers = [...vitest.config.forceRerunTriggers, file.replace(/[\\*?!+@()[\]{}|^$]/g, "\\$&")];
    if (!file.startsWith(`${vitest.config.root}/`)) watcher.add(file);
  }
}
