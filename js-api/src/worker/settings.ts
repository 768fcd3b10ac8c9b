// The Worker that this isolate runs: what its project declares, and what its main module exports.
import type { Triggers } from "../builtin-classes/declarations.ts";
import type { BindingKind } from "./binding-kinds.ts";

export interface Binding {
  readonly name: string;
  readonly kind: BindingKind;
}

export interface Namespace {
  readonly id: number;
  readonly className: string;
  readonly sqlite: boolean;
}

/** `Code` in runtime/isolate. */
export interface WorkerSettings {
  readonly name: string;
  readonly main: string;
  /** Whether this is the server's own isolate, which runs the built-in classes and no Workers code. */
  readonly isBuiltin: boolean;
  /** Whether the server is a host of `solid-workerd test`. */
  readonly isTesting: boolean;
  /** Whether the server runs with `--inspect`. */
  readonly isDebugged: boolean;
  readonly compatibilityDate: string;
  readonly compatibilityFlags: readonly string[];
  readonly bindings: readonly Binding[];
  readonly namespaces: readonly Namespace[];
  readonly containerClasses: readonly string[];
  /** The budget of each Worker's caches. */
  readonly cacheBytes: number;
  readonly triggers: Triggers;
  /** All that the server runs. The first takes the requests from outside. */
  readonly workers: readonly { readonly name: string; readonly namespaces: readonly Namespace[] }[];
}

export let settings: WorkerSettings;
let mainExports: Readonly<Record<string, unknown>> = {};

export function setSettings(value: WorkerSettings): void {
  settings = value;
}

/** Whether tests run in this isolate, and supply its main module. */
export function isUnderTest(): boolean {
  return settings.isTesting && !settings.isBuiltin && settings.workers[0].name === settings.name;
}

export function setMainExports(value: Readonly<Record<string, unknown>>): void {
  mainExports = value;
}

export function exportNamed(name: string): unknown {
  return mainExports[name];
}

export function exportNames(): string[] {
  return Object.keys(mainExports);
}
