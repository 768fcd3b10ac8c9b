// What Vite needs to know of a project's Worker. It is known once the project's first host has read the configuration.
import type { ModuleKind } from "../../js-api/src/testing/wire.ts";
import type { Rule } from "./setup.ts";

/** As Wrangler reads a rule's glob: `*` matches any text, and so does `**` with its slash. */
function patternOf(glob: string): RegExp {
  const parts = glob.split(/\*\*\/|\*+/).map((part) => part.replace(/[\\^$.+?()[\]{}|]/g, "\\$&"));
  return new RegExp(`${parts.join(".*")}$`);
}

/** The first rule that matches a file decides. */
export function kindFinderOf(rules: readonly Rule[]): (id: string) => ModuleKind | undefined {
  const patterns = rules.flatMap(([kind, globs]) => globs.map((glob) => [kind, patternOf(glob)] as const));
  return (id) => patterns.find(([, pattern]) => pattern.test(id))?.[0];
}

class WorkerUnderTest {
  main: string | undefined;
  /** The kind of module that the Worker's rules make of a file. */
  kindOf = kindFinderOf([]);

  describe(main: string | undefined, rules: readonly Rule[]): void {
    this.main = main;
    this.kindOf = kindFinderOf(rules);
  }
}

const workers = new WeakMap<object, WorkerUnderTest>();

export function workerOf(viteConfig: object): WorkerUnderTest {
  if (!workers.has(viteConfig)) workers.set(viteConfig, new WorkerUnderTest());
  return workers.get(viteConfig)!;
}
