// Miniflare's options for the bindings that are only names and values, in the form in which the runtime takes them.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { NODE_ENTRYPOINT } from "../../../js-api/src/testing/wire.ts";
import { type BindingKind, OUTBOUND_BINDING } from "../../../js-api/src/worker/binding-kinds.ts";
import type { NodeService } from "../node-services.ts";
import type { Binding, ModuleSetup, ObjectClass } from "../setup.ts";
import { moduleOf } from "./modules.ts";
import type { Option } from "./option.ts";
import { unsupportedBindings } from "./unsupported.ts";

const CURRENT_WORKER = Symbol.for("miniflare.kCurrentWorker");
/** How auxiliary Workers name the Worker under test, under each of the plugin's names. */
const RUNNER_NAME = /^vitest-(plugin|pool-workers)-runner-/;

export interface Surroundings {
  /** The name of the Worker under test. */
  readonly runner: string;
  /** Gains the functions that are services. Each is known by its index. */
  readonly services: NodeService[];
}

function isJson(value: unknown): boolean {
  if (typeof value !== "object") return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  if (value === null) return true;
  return [Array.prototype, Object.prototype, null].includes(Object.getPrototypeOf(value) as object) && Object.values(value).every(isJson);
}

function workerNamed(name: Option | undefined, { runner }: Surroundings): string | null {
  if (name === undefined || name.value === CURRENT_WORKER) return null;
  return RUNNER_NAME.test(name.string()) ? runner : name.string();
}

function serviceOf(service: Option, surroundings: Surroundings): BindingKind {
  if (typeof service.value === "function") {
    const index = surroundings.services.push(service.value as NodeService) - 1;
    return { type: "service", worker: surroundings.runner, entrypoint: NODE_ENTRYPOINT, props: { index } };
  }
  if (!service.isTable) return { type: "service", worker: workerNamed(service, surroundings), entrypoint: null, props: null };
  const form = ["network", "external", "disk", "node"].find((key) => service.get(key));
  if (form !== undefined) return { type: "unsupported", kind: `Miniflare's \`${form}\` service` };
  const entrypoint = service.get("entrypoint")?.string() ?? "default";
  const worker = workerNamed(service.require("name"), surroundings);
  return { type: "service", worker, entrypoint: entrypoint === "default" ? null : entrypoint, props: service.get("props")?.value };
}

export function bindingsOf(worker: Option, root: string, surroundings: Surroundings): { bindings: Binding[]; modules: ModuleSetup[] } {
  const modules: ModuleSetup[] = [];
  const blob = (kind: "Data" | "Wasm") => (option: Option): BindingKind => {
    const source = option.value instanceof Uint8Array ? { path: "", contents: option.value } : { path: resolve(root, option.string()) };
    modules.push(moduleOf(option.path, { ...source, kind }));
    return { type: "module", module: option.path };
  };
  const readers: Record<string, (option: Option) => BindingKind> = {
    bindings: (option) => ({ type: "var", value: isJson(option.value) ? option.value : option.expected("a string or a JSON value"), secret: false }),
    textBlobBindings: (path) => ({ type: "var", value: readFileSync(resolve(root, path.string()), "utf8"), secret: false }),
    dataBlobBindings: blob("Data"),
    wasmBindings: blob("Wasm"),
    kvNamespaces: (namespace) => ({ type: "kv_namespace", id: namespace.shorthand("id") }),
    d1Databases: (database) => ({ type: "d1", id: database.shorthand("id") }),
    r2Buckets: (bucket) => ({ type: "r2", bucket: bucket.shorthand("id") }),
    durableObjects: (object) => ({
      type: "durable_object",
      class: object.shorthand("className"),
      worker: object.isTable ? workerNamed(object.get("scriptName"), surroundings) : null,
    }),
    serviceBindings: (service) => serviceOf(service, surroundings),
  };
  const bindings = Object.entries(readers).flatMap(([key, read]) => worker.get(key)?.named().map(([name, option]) => ({ name, kind: read(option) })) ?? []);
  const outbound = worker.get("outboundService");
  if (outbound) {
    const kind = serviceOf(outbound, surroundings);
    bindings.push({ name: OUTBOUND_BINDING, kind: kind.type === "service" ? kind : outbound.refuse("give a function or a Worker") });
  }
  return { bindings: [...bindings, ...unsupportedBindings(worker)], modules };
}

/** The Durable Object classes that the Worker called `name` has itself. */
export function classesOf(worker: Option, name: string): ObjectClass[] {
  const bound = worker.get("durableObjects")?.entries().map(([, object]) => object) ?? [];
  return [...bound, ...(worker.get("additionalUnboundDurableObjects")?.items() ?? [])].flatMap((object) => {
    if (!object.isTable) return [{ name: object.string(), sqlite: false }];
    object.get("unsafeUniqueKey")?.refuse("ids are derived from the names of the Worker and the class");
    object.getUnlessEmpty("container")?.refuse("containers are not started");
    const isOwn = (object.get("scriptName")?.string() ?? name) === name;
    return isOwn ? [{ name: object.require("className").string(), sqlite: object.get("useSQLite")?.boolean() ?? false }] : [];
  });
}
