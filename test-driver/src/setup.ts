// From the options of Cloudflare's plugin to what a test host is to run.
import { resolve } from "node:path";
import type { ModuleKind } from "../../js-api/src/testing/wire.ts";

export interface PluginOptions {
  readonly main?: string;
  readonly wrangler?: { readonly configPath?: string; readonly environment?: string };
}

export type Inject = (key: string) => unknown;
export type GivenOptions = PluginOptions | ((context: { inject: Inject }) => PluginOptions | Promise<PluginOptions>);

/** `Setup` in runtime/cli/src/test/host.rs. */
export interface Setup {
  readonly root: string;
  readonly config: string;
  readonly environment: string | undefined;
}

export type Rule = readonly [kind: ModuleKind, globs: readonly string[]];

/** `Started` there. */
export interface Started {
  readonly main: string | null;
  readonly define: Readonly<Record<string, string>>;
  readonly rules: readonly Rule[];
  readonly warnings: string;
}

export function setupOf({ wrangler }: PluginOptions, root: string): Setup {
  return { root, config: resolve(root, wrangler?.configPath ?? "wrangler.jsonc"), environment: wrangler?.environment };
}
