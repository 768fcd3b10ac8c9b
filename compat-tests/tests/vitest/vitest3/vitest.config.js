const { defineWorkersConfig } = require("@cloudflare/vitest-pool-workers/config");

module.exports = defineWorkersConfig(async () => ({
  test: {
    env: { ORIGIN: process.env.ORIGIN, ON_CLOUDFLARE: process.env.ON_CLOUDFLARE ?? "" },
    poolOptions: { workers: { wrangler: { configPath: "./wrangler.jsonc" } } },
  },
}));
