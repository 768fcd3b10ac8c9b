// The Worker that this isolate runs: what its project declares, and what its main module exports.
import type { Triggers } from "../builtin-classes/declarations.ts";

export type BindingKind =
  | { readonly type: "var"; readonly value: unknown }
  | { readonly type: "durable_object"; readonly class: string; readonly worker: string | null }
  | { readonly type: "kv_namespace"; readonly id: string }
  | { readonly type: "assets" }
  | { readonly type: "service"; readonly worker: string | null; readonly entrypoint: string | null; readonly props: unknown }
  | { readonly type: "d1"; readonly id: string }
  | { readonly type: "rate_limit"; readonly namespace: string; readonly limit: number; readonly period_seconds: number }
  | { readonly type: "analytics_engine"; readonly dataset: string }
  | { readonly type: "version_metadata"; readonly id: string; readonly timestamp: string }
  | { readonly type: "r2"; readonly bucket: string }
  | { readonly type: "queue"; readonly queue: string; readonly delay_seconds: number }
  | { readonly type: "workflow"; readonly workflow: string }
  | { readonly type: "unsupported"; readonly kind: string };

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
