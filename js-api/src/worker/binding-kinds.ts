// `BindingKind` in wrangler-compat. test-driver/ compiles against this file too.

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
  | { readonly type: "module"; readonly module: string }
  | { readonly type: "unsupported"; readonly kind: string };

/** Under test, a service of this name is not in `env`: it takes all that would go to the network. */
export const OUTBOUND_BINDING = "solid:outbound";
