// Miniflare's options that have limits and defaults, as Wrangler's keys. The host reads them as it reads a project's file.
import { resolve } from "node:path";
import type { Option } from "./option.ts";

export type WranglerKeys = Record<string, unknown>;

const valueOf = (table: Option, key: string): unknown => (table.isTable ? table.get(key)?.value : undefined);

function consumerOf(queue: string, consumer: Option): WranglerKeys {
  return {
    queue,
    max_batch_size: valueOf(consumer, "maxBatchSize"),
    max_batch_timeout: valueOf(consumer, "maxBatchTimeout"),
    max_retries: valueOf(consumer, "maxRetries"),
    dead_letter_queue: valueOf(consumer, "deadLetterQueue"),
    retry_delay: valueOf(consumer, "retryDelay"),
  };
}

function workflowOf(workflow: Option): WranglerKeys {
  workflow.getUnlessEmpty("events")?.refuse("event triggers do not run");
  return { name: workflow.require("name").string(), limits: { steps: workflow.get("stepLimit")?.number() } };
}

export function additionsOf(worker: Option): WranglerKeys {
  const each = <Item>(key: string, read: (name: string, option: Option) => Item): Item[] =>
    worker.get(key)?.named().map(([name, option]) => read(name, option)) ?? [];
  const version = worker.get("versionMetadata");
  return {
    // One that no auxiliary Worker can have.
    name: "vitest-plugin-self",
    compatibility_flags: worker.get("compatibilityFlags")?.items().map((flag) => flag.string()),
    triggers: { crons: worker.get("cronTriggers")?.value },
    queues: {
      producers: each("queueProducers", (binding, producer) => ({
        binding,
        queue: producer.shorthand("queueName"),
        delivery_delay: valueOf(producer, "deliveryDelay"),
      })),
      consumers: each("queueConsumers", consumerOf),
    },
    ratelimits: each("ratelimits", (name, limit) => ({
      name,
      namespace_id: limit.get("namespace_id")?.string() ?? name,
      simple: { limit: limit.require("simple").require("limit").number(), period: valueOf(limit.require("simple"), "period") ?? 60 },
    })),
    workflows: each("workflows", (binding, workflow) => ({
      ...workflowOf(workflow),
      binding,
      class_name: workflow.require("className").string(),
      script_name: workflow.get("scriptName")?.string(),
    })),
    exports: Object.fromEntries(each("workflowExports", (name, workflow) => [name, { ...workflowOf(workflow), type: "workflow" }] as const)),
    analytics_engine_datasets: each("analyticsEngineDatasets", (binding, dataset) => ({ binding, dataset: dataset.require("dataset").string() })),
    version_metadata: version && { binding: version.string() },
  };
}

function workerFirstOf(assets: Option): unknown {
  const router = assets.get("routerConfig");
  const routes = router?.getUnlessEmpty("static_routing");
  const patterns = (key: string, sign: string): string[] => routes?.get(key)?.items().map((pattern) => sign + pattern.string()) ?? [];
  if (routes) return [...patterns("user_worker", ""), ...patterns("asset_worker", "!")];
  return assets.get("run_worker_first")?.value ?? router?.get("invoke_user_worker_ahead_of_assets")?.boolean();
}

export function assetsOf(assets: Option, root: string): WranglerKeys {
  const config = assets.get("assetConfig");
  for (const key of ["redirects", "headers"]) config?.getUnlessEmpty(key)?.refuse(`put them in the file _${key}`);
  return {
    directory: resolve(root, assets.require("directory").string()),
    binding: assets.get("binding")?.string(),
    run_worker_first: workerFirstOf(assets),
    ...Object.fromEntries(["html_handling", "not_found_handling", "base_path"].map((key) => [key, config?.get(key)?.string()])),
  };
}
