// Runs the project's Vitest. When its configuration imports Cloudflare's plugin, it gets this module's exports instead.
import { isMainThread } from "node:worker_threads";
import { launch } from "./launch.ts";

export { buildPagesASSETSBinding, readD1Migrations } from "./helpers.ts";
export { cloudflarePool } from "./pool.ts";
export { resolve } from "./substitution.ts";
export { cloudflareTest } from "./vite-plugin.ts";
export { defineWorkersConfig, defineWorkersConfig as defineWorkersProject } from "./vitest3-config.ts";
export { createVitest3Pool as default } from "./vitest3-pool.ts";

// Not awaited: the configuration could not import this module meanwhile. Node.js 20 loads it in a thread too.
if (isMainThread) void launch(process.argv.slice(2));
