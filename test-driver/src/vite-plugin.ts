// Makes Vite resolve and transform modules for the Workers runtime, and Vitest run them in our pool.
import type { ViteUserConfig } from "vitest/config";
import type { Vite, VitestPluginContext } from "vitest/node";
import { cloudflarePool, POOL_NAME } from "./pool.ts";
import { addJunitReporter } from "./reporting.ts";
import type { GivenOptions } from "./setup.ts";
import { addShuffleFile, resolveShuffleFile, SHUFFLE_FILE, SHUFFLE_SOURCE } from "./shuffle.ts";
import { notePluginInUse } from "./verdict.ts";
import { workerOf } from "./worker-under-test.ts";

const TEST_MODULE = "\0cloudflare:test";
const CONDITIONS = ["workerd", "worker", "module", "browser"];
const MAIN_FIELDS = ["browser", "module", "jsnext:main", "jsnext"];

/** In place, since Vitest gives the same list to the environment that tests are resolved in. */
function amend(list: string[], added: readonly string[], removed?: string): void {
  list.splice(0, list.length, ...[...new Set([...list, ...added])].filter((name) => name !== removed));
}

function forWorkers(config: ViteUserConfig): void {
  addShuffleFile(config);
  const resolve = (config.resolve ??= {});
  amend((resolve.conditions ??= []), CONDITIONS, "node");
  amend((resolve.mainFields ??= []), MAIN_FIELDS);
  (config.ssr ??= {}).target = "webworker";
}

/** What every version of Vitest needs. */
export function workersPlugin(): Vite.Plugin {
  let viteConfig: object;
  return {
    // Not the name of Cloudflare's, since the names of plugins are part of the keys of Vitest's cache.
    name: "solid-workerd",
    config: forWorkers,
    configResolved: (resolved) => void (viteConfig = resolved),
    resolveId: { order: "pre", handler: (id) => (id === "cloudflare:test" || id === TEST_MODULE ? TEST_MODULE : resolveShuffleFile(id)) },
    load: {
      order: "pre",
      handler(id) {
        if (id === SHUFFLE_FILE) return SHUFFLE_SOURCE;
        const worker = workerOf(viteConfig);
        // The import of `main` also makes watch mode run the tests again when the Worker changes.
        if (id === TEST_MODULE) return `export * from "cloudflare:test-internal";${worker.main ? `import ${JSON.stringify(worker.main)};` : ""}`;
        const kind = worker.kindOf(id);
        if (kind !== "Text" && kind !== "Data" && kind !== "Wasm") return undefined;
        return `import { load } from "solid:test-files"; export default load(${JSON.stringify({ path: id.replace(/\?.*/, ""), kind })});`;
      },
    },
  };
}

export function cloudflareTest(given: GivenOptions): Vite.Plugin {
  return {
    ...workersPlugin(),
    config(config: ViteUserConfig) {
      forWorkers(config);
      // Packages go through Vite too, so that they can be mocked and are resolved as Wrangler's bundler would.
      (((config.test ??= {}).server ??= {}).deps ??= {}).inline = true;
    },
    configureVitest({ project, vitest }: VitestPluginContext) {
      notePluginInUse(vitest);
      addJunitReporter(vitest);
      Object.assign(project.config, { pool: POOL_NAME, poolRunner: cloudflarePool(given) });
    },
  };
}
