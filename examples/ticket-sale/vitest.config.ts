import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [cloudflareTest({ wrangler: { configPath: "./wrangler.jsonc" } })],
  // Cloudflare's plugin cannot run the tests in test/solid.
  test: { include: [process.env.SOLID_WORKERD_TEST ? "test/**/*.test.ts" : "test/*.test.ts"] },
});
