// Puts the driver in the place of Cloudflare's packages, which would load Miniflare and start workerd.
import module, { type ResolveFnOutput, type ResolveHookContext } from "node:module";

const PACKAGE = "@cloudflare/(vitest-plugin|vitest-pool-workers)";
/** Vite has already resolved the imports of a configuration that it bundled. */
const PLUGIN = new RegExp(`^${PACKAGE}(/config)?$|/node_modules/${PACKAGE}/dist/(pool|config)/index\\.[cm]js$`);

export function resolve<Result>(
  specifier: string,
  context: ResolveHookContext,
  next: (specifier: string, context: ResolveHookContext) => Result,
): ResolveFnOutput | Result {
  return PLUGIN.test(specifier) ? { url: import.meta.url, format: "module", shortCircuit: true } : next(specifier, context);
}

export async function substitutePlugin(): Promise<void> {
  if (module.registerHooks) return void module.registerHooks({ resolve });
  // Before Node.js 22.15, hooks can only run in a thread of their own, which is slower and hears of no `require`.
  module.register(import.meta.url);
  const driver: unknown = await import(import.meta.url);
  const { require } = module.prototype;
  module.prototype.require = function (this: module, specifier: string): unknown {
    return PLUGIN.test(specifier) ? driver : require.call(this, specifier);
  };
}
