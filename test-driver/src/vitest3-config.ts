// `@cloudflare/vitest-pool-workers/config`, for Vitest 3 and earlier.
import { builtinModules } from "node:module";
import type { Vite } from "vitest/node";
import { POOL_PACKAGE } from "./packages.ts";
import { notePluginInUse } from "./verdict.ts";
import { workersPlugin } from "./vite-plugin.ts";

interface Optimizer {
  enabled?: boolean;
  include?: string[];
  exclude?: string[];
}

interface Config {
  plugins?: unknown[];
  test?: { pool?: string; deps?: { optimizer?: { ssr?: Optimizer } } };
}

type GivenConfig = Config | Promise<Config> | ((environment: unknown) => Config | Promise<Config>);

const RUNTIME_MODULES = ["test", "workers", "sockets", "workflows", "email", "node"].map((name) => `cloudflare:${name}`);

function usePool(config: Config): void {
  const test = (config.test ??= {});
  test.pool ??= POOL_PACKAGE;
  const optimizer = test.deps?.optimizer?.ssr;
  if (!optimizer?.include?.length) return;
  optimizer.enabled ??= true;
  optimizer.exclude = [...(optimizer.exclude ?? []), ...RUNTIME_MODULES, ...builtinModules.flatMap((name) => [name, `node:${name}`])];
}

function withPlugins(config: Config): Config {
  const pool: Vite.Plugin = { name: "solid-workerd:pool", config: (config) => usePool(config as Config) };
  return { ...config, plugins: [...(config.plugins ?? []), workersPlugin(), pool] };
}

const whenReady = (config: Config | Promise<Config>): Config | Promise<Config> =>
  config instanceof Promise ? config.then(withPlugins) : withPlugins(config);

export function defineWorkersConfig(given: GivenConfig): GivenConfig {
  notePluginInUse();
  return typeof given === "function" ? (environment) => whenReady(given(environment)) : whenReady(given);
}
