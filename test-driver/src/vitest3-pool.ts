// The pool for Vitest 3 and earlier, which leave it to a pool to schedule files and to answer their workers.
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { TestProject, Vite } from "vitest/node";
import type { Vitest3Run } from "../../js-api/src/testing/wire.ts";
import { HostProcess } from "./host-process.ts";
import { findInPoolPackage } from "./packages.ts";
import { optionsOf, startRunner } from "./runner.ts";
import type { GivenOptions, PluginOptions } from "./setup.ts";
import { guardHost, type Timeouts } from "./watchdog.ts";

type Method = Vitest3Run["method"];
type Methods = Readonly<Record<string, (...parameters: unknown[]) => unknown>>;

interface Project {
  readonly server: Vite.ViteDevServer;
  readonly config: Timeouts & { readonly root: string; readonly config?: string; readonly poolOptions?: { readonly workers?: GivenOptions } };
  readonly path: string | number;
  getName(): string;
  getProvidedContext(): object;
  getSerializableConfig(): { readonly snapshotOptions: object; readonly fakeTimers: { readonly toFake?: readonly string[] } };
}

interface Vitest {
  readonly distPath: string;
  readonly isCancelling: boolean;
  readonly config: { readonly maxWorkers?: number; readonly fileParallelism?: boolean };
  readonly state: { clearFiles(project: Project, paths: string[]): void };
  onCancel(listener: (reason: string) => void): void;
}

type Specification = readonly [Project, string] & { readonly testLines?: readonly number[] };

/** The files that one host runs, in order. */
interface Batch {
  readonly project: Project;
  readonly options: PluginOptions;
  readonly files: readonly Specification[];
}

/** A request of Vitest's RPC library: its id, unless it wants no answer, its method and its arguments. */
interface Call {
  readonly i?: string;
  readonly m?: string;
  readonly a: unknown[];
}

const MOCK_AGENT = "dist/worker/lib/cloudflare/mock-agent.cjs";

/** The pool's paths are relative to the configuration file. */
function asTestProject(project: Project, vitest: Vitest): TestProject {
  const file = project.config.config ?? project.path;
  const root = typeof file === "string" && /\.[cm]?[jt]s$/.test(file) ? dirname(file) : project.config.root;
  const getProvidedContext = (): object => project.getProvidedContext();
  return { vitest, vite: project.server, name: project.getName(), config: { ...project.config, root }, getProvidedContext } as unknown as TestProject;
}

async function answer(host: HostProcess, methods: Methods, { i, m, a }: Call): Promise<void> {
  if (m === undefined) return;
  try {
    // Vite knows no such module if the configuration names the pool by hand.
    const r = m === "fetch" && a[0] === "cloudflare:test" ? { externalize: "cloudflare:test-internal" } : await methods[m](...a);
    if (i !== undefined) host.send({ topic: "vitest", body: { t: "s", i, r } });
  } catch (e) {
    if (i !== undefined) host.send({ topic: "vitest", body: { t: "s", i, e } });
  }
}

function contextOf({ project, files }: Batch, workerId: number): Vitest3Run["context"] {
  const config = project.getSerializableConfig();
  // Cloudflare's pool leaves these real.
  const toFake = config.fakeTimers.toFake?.filter((name) => name !== "setImmediate" && name !== "clearImmediate");
  return {
    pool: "threads",
    workerId,
    config: { ...config, fakeTimers: { ...config.fakeTimers, toFake }, inspector: { enabled: false }, poolOptions: { threads: { isolate: false } } },
    files: files.map((file) => (file.testLines?.length ? { filepath: file[1], testLocations: file.testLines } : file[1])),
    environment: { name: "node", options: null },
    projectName: project.getName(),
    providedContext: project.getProvidedContext(),
  };
}

class Pool {
  readonly name = "vitest-pool-workers";
  readonly #vitest: Vitest;
  readonly #hosts = new Set<HostProcess>();
  #hostCount = 0;

  constructor(vitest: Vitest) {
    this.#vitest = vitest;
  }

  runTests(files: readonly Specification[]): Promise<void> {
    return this.#runAll("run", files);
  }

  collectTests(files: readonly Specification[]): Promise<void> {
    return this.#runAll("collect", files);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#hosts].map((host) => host.stop()));
  }

  async #batchesOf(all: readonly Specification[]): Promise<Batch[]> {
    const batches: Batch[] = [];
    for (const project of new Set(all.map((file) => file[0]))) {
      const options = await optionsOf(asTestProject(project, this.#vitest), project.config.poolOptions?.workers ?? {});
      const own = all.filter((file) => file[0] === project);
      for (const files of options.singleWorker ? [own] : own.map((file) => [file])) batches.push({ project, options, files });
    }
    return batches;
  }

  async #runAll(method: Method, files: readonly Specification[]): Promise<void> {
    const vitest = this.#vitest;
    vitest.onCancel((reason) => this.#hosts.forEach((host) => host.send({ topic: "vitest", body: { t: "q", m: "onCancel", a: [reason] } })));
    const waiting = await this.#batchesOf(files);
    const errors: unknown[] = [];
    const work = async (): Promise<void> => {
      while (waiting.length > 0 && !vitest.isCancelling) {
        const running = this.#run(method, waiting.shift()!);
        if (waiting.length > 0) HostProcess.startSpare();
        await running.catch((error: unknown) => errors.push(error));
      }
    };
    const { fileParallelism = true, maxWorkers = availableParallelism() } = vitest.config;
    await Promise.all(Array.from({ length: fileParallelism ? maxWorkers : 1 }, work));
    if (errors.length > 0) throw errors.length === 1 ? errors[0] : new AggregateError(errors, "Errors occurred while running tests.");
  }

  async #run(method: Method, batch: Batch): Promise<void> {
    const { project, options, files } = batch;
    const host = HostProcess.take();
    try {
      const vitest3 = { isolatesStorage: options.isolatedStorage !== false, mockAgent: findInPoolPackage(project.config.root, MOCK_AGENT) };
      await startRunner(host, asTestProject(project, this.#vitest), options, vitest3);
      const { createMethodsRPC } = (await import(pathToFileURL(join(this.#vitest.distPath, "node.js")).href)) as {
        createMethodsRPC(project: Project, options: object): Methods;
      };
      const methods = createMethodsRPC(project, { cacheFs: false, collect: method === "collect" });
      if (this.#vitest.isCancelling) return;
      this.#vitest.state.clearFiles(project, files.map((file) => file[1]));
      this.#hosts.add(host);
      await new Promise<void>((resolve, reject) => {
        guardHost(host, project.config, reject);
        host.on("message", (message) => {
          if (message.topic === "vitest") void answer(host, methods, message.body as Call);
          if (message.topic !== "vitest3-end") return;
          if (message.trace === undefined) resolve();
          else reject(new Error(`Vitest failed in the Workers runtime. ${message.trace}`));
        });
        host.send({ topic: "vitest3-run", method, context: contextOf(batch, ++this.#hostCount) });
      });
    } finally {
      this.#hosts.delete(host);
      await host.stop();
    }
  }
}

export function createVitest3Pool(vitest: Vitest): Pool {
  return new Pool(vitest);
}
