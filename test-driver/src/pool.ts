// Vitest's pool: each of its workers is a test host.
import { EventEmitter } from "node:events";
import type { PoolOptions, PoolRunnerInitializer, PoolWorker, WorkerRequest } from "vitest/node";
import { takeHost } from "./head-start.ts";
import type { HostProcess } from "./host-process.ts";
import type { GivenOptions } from "./setup.ts";
import { notePluginInUse } from "./verdict.ts";
import { guardHost } from "./watchdog.ts";

/** Cloudflare's, since configurations and reporters may name it. */
export const POOL_NAME = "cloudflare-pool";

class HostWorker extends EventEmitter implements PoolWorker {
  readonly name = POOL_NAME;
  readonly #options: PoolOptions;
  readonly #given: GivenOptions;
  #host: HostProcess | undefined;

  constructor(options: PoolOptions, given: GivenOptions) {
    super();
    this.#options = options;
    this.#given = given;
  }

  async start(): Promise<void> {
    const { host, started } = await takeHost(this.#options.project, this.#given);
    this.#host = host;
    await started;
    host.on("message", (message) => message.topic === "vitest" && this.emit("message", message.body));
    guardHost(host, this.#options.project.config, (error) => this.emit("error", error));
  }

  send(body: WorkerRequest): void {
    this.#host?.send({ topic: "vitest", body });
  }

  async stop(): Promise<void> {
    await this.#host?.stop();
  }

  deserialize(data: unknown): unknown {
    return data;
  }
}

export function cloudflarePool(given: GivenOptions): PoolRunnerInitializer {
  notePluginInUse();
  return { name: POOL_NAME, createPoolWorker: (options) => new HostWorker(options, given) };
}
