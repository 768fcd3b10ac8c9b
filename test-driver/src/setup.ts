// From the options of Cloudflare's plugin to what a test host is to run.
import { resolve } from "node:path";
import type { ModuleKind } from "../../js-api/src/testing/wire.ts";
import { type BindingKind, OUTBOUND_BINDING } from "../../js-api/src/worker/binding-kinds.ts";
import type { NodeService } from "./node-services.ts";
import { bindingsOf, classesOf, type Surroundings } from "./options/bindings.ts";
import { modulesOf, rulesOf } from "./options/modules.ts";
import { mistake, Option } from "./options/option.ts";
import { refuseUnsupported, WITHOUT_EFFECT } from "./options/unsupported.ts";
import { additionsOf, assetsOf, type WranglerKeys } from "./options/wrangler-keys.ts";
import { findInPoolPackage } from "./packages.ts";

export type PluginOptions = Readonly<Record<string, unknown>>;
export type Inject = (key: string) => unknown;
export type GivenOptions = PluginOptions | ((context: { inject: Inject }) => PluginOptions | Promise<PluginOptions>);

export interface Binding {
  readonly name: string;
  readonly kind: BindingKind;
}

export interface ObjectClass {
  readonly name: string;
  readonly sqlite: boolean;
}

export interface ModuleSetup {
  readonly name: string;
  readonly kind: string;
  readonly contents: { path: string } | { text: string } | { bytes: number[] };
}

/** `TestWorker` in wrangler-compat, and the modules. */
interface WorkerSetup {
  readonly name: string;
  readonly root: string;
  readonly config?: string;
  readonly environment?: string;
  readonly overrides: WranglerKeys;
  readonly additions: WranglerKeys;
  readonly bindings: readonly Binding[];
  readonly classes: readonly ObjectClass[];
  readonly modules: readonly ModuleSetup[];
}

/** `Setup` in runtime/cli/src/test/setup.rs. */
export interface Setup {
  readonly workers: readonly WorkerSetup[];
}

export type Rule = readonly [kind: ModuleKind, globs: readonly string[]];

/** `Started` there. */
export interface Started {
  readonly main: string | null;
  readonly define: Readonly<Record<string, string>>;
  readonly rules: readonly (readonly [kind: string, globs: readonly string[]])[];
  readonly warnings: string;
  readonly watch: readonly string[];
}

export interface Plan {
  readonly setup: Setup;
  readonly services: readonly NodeService[];
  readonly rules: readonly Rule[];
  readonly additionalExports: readonly string[];
  readonly warnings: readonly string[];
}

const RESERVED_PREFIX = "vitest-plugin-";
/** Miniflare's, for an auxiliary Worker that names none. */
const OLDEST_DATE = "2000-01-01";
/** Since version 5, its spies are held weakly. */
const VITEST_FLAGS = ["enable_weak_ref"];
const EXPORT_KINDS = { WorkerEntrypoint: true, DurableObject: true, WorkflowEntrypoint: true };
/** The first two concern Cloudflare's account and workerd's own log. The others are for the pool. */
const READ_ELSEWHERE = ["remoteBindings", "verbose", "singleWorker", "isolatedStorage"];

function workerOf(worker: Option, name: string, root: string, surroundings: Surroundings): WorkerSetup {
  refuseUnsupported(worker);
  const assets = worker.getUnlessEmpty("assets");
  const overrides = { compatibility_date: worker.get("compatibilityDate")?.string(), assets: assets && assetsOf(assets, root) };
  return { name, root, overrides, additions: additionsOf(worker), classes: classesOf(worker, name), ...bindingsOf(worker, root, surroundings) };
}

const rootOf = (worker: Option, outer: string): string => resolve(outer, worker.get("rootPath")?.string() ?? "");

function auxiliaryOf(worker: Option, outerRoot: string, surroundings: Surroundings): WorkerSetup {
  const [name, root] = [worker.require("name"), rootOf(worker, outerRoot)];
  if (name.string() === "" || name.string().startsWith(RESERVED_PREFIX)) name.expected(`a name that does not start with "${RESERVED_PREFIX}"`);
  const { overrides, modules, ...rest } = workerOf(worker, name.string(), root, surroundings);
  const code = modulesOf(worker, root);
  const own = { main: code[0].name, compatibility_date: overrides.compatibility_date ?? OLDEST_DATE };
  return { ...rest, overrides: { ...overrides, ...own }, modules: [...code, ...modules] };
}

function checkNames(workers: readonly WorkerSetup[]): void {
  const names = new Set(workers.map(({ name }) => name));
  if (names.size < workers.length) mistake("Two Workers in the option `miniflare.workers` have the same name.");
  for (const { name, kind } of workers.flatMap(({ bindings }) => bindings)) {
    if (name !== OUTBOUND_BINDING || kind.type !== "service" || kind.worker === null || names.has(kind.worker)) continue;
    mistake(`An \`outboundService\` names "${kind.worker}", which is not among \`miniflare.workers\`.`);
  }
}

function refuseNewConfig(options: Option): void {
  const option = options.get("config") ?? options.get("experimental")?.get("newConfig");
  if (option?.value) option.refuse("it does not read cloudflare.config.ts. Name a Wrangler configuration in `wrangler.configPath`");
}

/** `project` is Vitest's. */
export function planOf(given: PluginOptions, project: { readonly root: string; readonly name: string }): Plan {
  const options = new Option(given);
  refuseNewConfig(options);
  for (const key of READ_ELSEWHERE) options.get(key)?.boolean();
  const miniflare = options.get("miniflare") ?? new Option({}, "miniflare");
  // Cloudflare's packages give the same names, so objects have the same ids.
  const runner = `${findInPoolPackage(project.root, "package.json") ? "vitest-pool-workers-" : RESERVED_PREFIX}runner-${project.name.replace(/[^a-z0-9-]/gi, "_")}`;
  const [root, surroundings] = [rootOf(miniflare, project.root), { runner, services: [] }];
  const [main, wrangler] = [options.get("main")?.string(), options.get("wrangler")];
  const configPath = wrangler?.get("configPath")?.string();
  const worker = workerOf(miniflare, runner, root, surroundings);
  const first = {
    ...worker,
    config: configPath && resolve(root, configPath),
    environment: wrangler?.get("environment")?.string(),
    overrides: { ...worker.overrides, main: main && resolve(project.root, main) },
    additions: { ...worker.additions, compatibility_flags: [worker.additions.compatibility_flags ?? [], VITEST_FLAGS].flat() },
  };
  const others = miniflare.get("workers")?.items() ?? [];
  const workers = [first, ...others.map((other) => auxiliaryOf(other, root, surroundings))];
  const additionalExports = options.get("additionalExports")?.entries().filter(([, kind]) => kind.oneOf(EXPORT_KINDS)).map(([name]) => name) ?? [];
  const rules = rulesOf(miniflare);
  checkNames(workers);

  const unread = [options, wrangler, miniflare, ...others].flatMap((table) => table?.unread() ?? []);
  const warnings = [
    ...unread.filter(({ path }) => !WITHOUT_EFFECT.test(path)).map(({ path }) => `The option \`${path}\` is ignored.`),
    ...workers.flatMap(({ bindings }) => bindings).flatMap(({ name, kind }) =>
      kind.type === "unsupported" ? [`The binding ${name} (${kind.kind}) is not supported: using env.${name} throws.`] : [],
    ),
  ];
  return { setup: { workers }, services: surroundings.services, rules, additionalExports, warnings };
}
