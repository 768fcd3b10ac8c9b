// `env`.
import { assetsBinding } from "../assets/binding.ts";
import { analyticsDataset } from "../analytics/binding.ts";
import { GRANT } from "../core/guard.ts";
import { divertNetwork } from "../core/route.ts";
import { d1Database } from "../d1/binding.ts";
import { routeOf } from "../http/index.ts";
import { KvNamespace } from "../kv/namespace.ts";
import { DurableObjectNamespace } from "../objects/namespace.ts";
import { r2Bucket } from "../r2/bucket.ts";
import { WorkerQueue } from "../queues/producer.ts";
import { rateLimit } from "../rate-limit/binding.ts";
import { workflowBinding } from "../workflows/binding.ts";
import { type BindingKind, OUTBOUND_BINDING } from "./binding-kinds.ts";
import { entrypointStub } from "./entrypoint-address.ts";
import { requireModule } from "./modules.ts";
import { settings } from "./settings.ts";
import { unusable } from "./unsupported.ts";

export const env: Record<string, unknown> = {};

export function namespaceOf(className: string, worker = settings.name): DurableObjectNamespace | undefined {
  const { namespaces } = settings.workers.find(({ name }) => name === worker) ?? settings;
  const namespace = namespaces.find((candidate) => candidate.className === className);
  return namespace && new DurableObjectNamespace(GRANT, namespace.id);
}

function valueOf(name: string, kind: BindingKind): unknown {
  switch (kind.type) {
    case "var":
      return kind.value;
    case "durable_object":
      return namespaceOf(kind.class, kind.worker ?? undefined);
    case "kv_namespace":
      return new KvNamespace(GRANT, kind.id);
    case "assets":
      return assetsBinding();
    case "service":
      return entrypointStub({ name: kind.entrypoint ?? "default", props: kind.props ?? {} }, kind.worker ?? undefined, kind.entrypoint === null);
    case "d1":
      return d1Database(kind.id);
    case "rate_limit":
      return rateLimit(kind.namespace, kind.limit, kind.period_seconds);
    case "analytics_engine":
      return analyticsDataset(kind.dataset);
    case "version_metadata":
      return { id: kind.id, tag: "", timestamp: kind.timestamp };
    case "r2":
      return r2Bucket(kind.bucket);
    case "queue":
      return new WorkerQueue(GRANT, kind.queue, kind.delay_seconds);
    case "workflow":
      return workflowBinding(kind.workflow);
    case "module":
      return requireModule(kind.module);
    case "unsupported":
      return unusable(`env.${name} is a binding of a kind that solid-workerd does not support: ${kind.kind}.`);
  }
}

export function fillEnv(): void {
  for (const { name, kind } of settings.bindings) {
    const value = valueOf(name, kind);
    if (settings.isTesting && name === OUTBOUND_BINDING) divertNetwork(routeOf(value as object)!);
    else Object.defineProperty(env, name, { value, writable: true, enumerable: true, configurable: true });
  }
}
