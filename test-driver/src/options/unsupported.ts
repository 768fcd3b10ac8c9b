// Miniflare's options for what this runtime lacks.
import type { Binding } from "../setup.ts";
import type { Option } from "./option.ts";

/** Each has the names of its bindings as its keys. */
const TABLES_OF_BINDINGS = {
  agentMemory: "Agent Memory",
  aiSearchInstances: "AI Search instance",
  aiSearchNamespaces: "AI Search namespace",
  artifacts: "Artifacts",
  dispatchNamespaces: "Dispatch namespace",
  flagship: "Flagship",
  helloWorld: "Hello World",
  hyperdrives: "Hyperdrive",
  k2: "K2 stream",
  mtlsCertificates: "mTLS certificate",
  pipelines: "Pipeline",
  realtimekit: "RealtimeKit",
  secretsStoreSecrets: "Secrets Store secret",
  vectorize: "Vectorize index",
  vpcNetworks: "VPC network",
  vpcServices: "VPC service",
  workerLoaders: "Worker loader",
  wrappedBindings: "Wrapped binding",
};

const SINGLE_BINDINGS = {
  ai: "Workers AI",
  analyticsSql: "Analytics",
  browserRendering: "Browser",
  images: "Images",
  media: "Media",
  otlp: "OTLP",
  stream: "Stream",
  unsafeEvalBinding: "Unsafe eval",
};

/** Tests would give other results without these. */
const REFUSED = {
  access: "requests carry no Access identity",
  connectHandlers: "TCP and UDP ports are not opened",
  fetchMock: "use `outboundService`",
  imageUrlTransformations: "images are not transformed",
  sitePath: "Workers Sites files are not served",
  streamingTails: "tail Workers are not called",
  tails: "tail Workers are not called",
  unsafeDirectSockets: "the Workers listen on no port",
  unsafeOverrideFetchWorker: "requests go to the Worker that they name",
};

/** Tests keep nothing and listen on no port, under Cloudflare's plugin too. So these have nothing to act on. */
export const WITHOUT_EFFECT = /(Persist|PersistRoot|PersistencePath|\.(routes|zone|routeHostname|stripCfConnectingIp|unsafeInspectorProxy|cacheWarnUsage))$/;

export const unsupportedBinding = (name: string, kind: string): Binding => ({ name, kind: { type: "unsupported", kind } });

export function unsupportedBindings(worker: Option): Binding[] {
  const names = (list: Option | undefined): string[] => list?.items().map((item) => item.require("name").string()) ?? [];
  return [
    ...Object.entries(TABLES_OF_BINDINGS).flatMap(([key, kind]) => worker.get(key)?.named().map(([name]) => unsupportedBinding(name, kind)) ?? []),
    ...Object.entries(SINGLE_BINDINGS).flatMap(([key, kind]) => {
      const option = worker.getUnlessEmpty(key);
      return option ? [unsupportedBinding(option.shorthand("binding"), kind)] : [];
    }),
    ...names(worker.get("email")?.get("send_email")).map((name) => unsupportedBinding(name, "Send email")),
    ...names(worker.get("unsafeBindings")).map((name) => unsupportedBinding(name, "Unsafe")),
  ];
}

export function refuseUnsupported(worker: Option): void {
  for (const [key, reason] of Object.entries(REFUSED)) worker.getUnlessEmpty(key)?.refuse(reason);
  const cache = [worker.get("cacheAPI"), worker.get("cache")].find(Boolean);
  if (cache?.boolean() === false) cache.refuse("the Cache API cannot be turned off");
  const ephemeral = worker.get("unsafeEphemeralDurableObjects");
  if (ephemeral?.boolean()) ephemeral.refuse("every object has storage");
}
