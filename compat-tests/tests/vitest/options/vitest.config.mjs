import { join } from "node:path";
import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-plugin";

const ON_CLOUDFLARE = Boolean(process.env.ON_CLOUDFLARE);
const SELF = Symbol.for("miniflare.kCurrentWorker");
const EMPTY_WASM = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0);
const echo = async (request) => new Response(`${request.method} ${request.url} ${await request.text()}`, { status: 201 });

const merged = cloudflareTest(async ({ inject }) => ({
  wrangler: { configPath: "./wrangler.jsonc", environment: "staging" },
  miniflare: {
    compatibilityFlags: ["nodejs_compat"],
    bindings: {
      ON_CLOUDFLARE,
      REPLACED: { by: "miniflare" },
      INJECTED: inject("word"),
      MIGRATIONS: await readD1Migrations(join(import.meta.dirname, "merged/migrations")),
    },
    textBlobBindings: { TEXT: "public/a.txt" },
    dataBlobBindings: { DATA: Uint8Array.of(1, 2) },
    // workerd refuses these in a Worker of modules.
    wasmBindings: ON_CLOUDFLARE ? {} : { WASM: EMPTY_WASM },
    kvNamespaces: { KV: "shared" },
    kvPersist: "./kept",
    r2Buckets: ["BUCKET"],
    d1Databases: ["DB"],
    durableObjects: { COUNTER: { className: "Counter", useSQLite: true }, FAR: { className: "Far", scriptName: "other" } },
    queueProducers: { QUEUE: "jobs" },
    queueConsumers: { jobs: { maxBatchTimeout: 0 } },
    ratelimits: { LIMIT: { namespace_id: "1", simple: { limit: 1 } } },
    versionMetadata: "VERSION",
    assets: { directory: join(import.meta.dirname, "merged/public"), binding: "ASSETS" },
    serviceBindings: {
      ECHO: echo,
      THROWS: () => Promise.reject(new Error("no luck")),
      NAMED: { name: SELF, entrypoint: "Named", props: { a: 1 } },
      OTHER: "other",
    },
    outboundService: echo,
    workers: [
      {
        name: "other",
        compatibilityDate: "2025-01-01",
        modules: [
          { type: "ESModule", path: "other.mjs" },
          { type: "Text", path: "word.txt", contents: "inline" },
        ],
        kvNamespaces: { SAME: "shared" },
        durableObjects: { FAR: "Far" },
        outboundService: () => new Response("outside"),
      },
    ],
  },
}));

const bare = cloudflareTest({
  miniflare: { compatibilityDate: "2024-01-01", bindings: { ONLY: "this" }, modulesRules: [{ type: "Text", include: ["**/*.note"] }] },
});

const nestedMigrations = { projectPath: join(import.meta.dirname, "nested"), migrationsDir: "migrations", migrationsPattern: "migrations/*/migration.sql" };
const nested = cloudflareTest({
  main: "app/main.mjs",
  miniflare: {
    rootPath: "app",
    bindings: { ON_CLOUDFLARE, MIGRATIONS: await readD1Migrations(nestedMigrations) },
    additionalUnboundDurableObjects: [{ className: "Unbound", useSQLite: true }],
    workflows: { FLOW: { name: "flow", className: "Flow" } },
    vectorize: ON_CLOUDFLARE ? {} : { INDEX: { index_name: "a" } },
    serviceBindings: { ENDLESS: () => new Response(new ReadableStream({ start: (controller) => controller.enqueue(Uint8Array.of(7)) })) },
    outboundService: "outside",
    workers: [{ name: "outside", compatibilityDate: "2025-01-01", modules: true, scriptPath: "outside.mjs", bindings: { WORD: "outside" } }],
  },
});

export default {
  test: {
    projects: [
      { plugins: [merged], test: { name: "merged", root: "merged", provide: { word: "provided" } } },
      { plugins: [bare], test: { name: "bare", root: "bare" } },
      { plugins: [nested], test: { name: "nested", root: "nested" } },
      { test: { name: "node", root: "node" } },
    ],
  },
};
