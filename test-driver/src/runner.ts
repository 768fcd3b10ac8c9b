// Starts a host for one of Vitest's projects, up to the point where Vitest's worker listens in it.
import { once } from "node:events";
import { realpath } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import type { FromRunner, Vitest3Settings } from "../../js-api/src/testing/wire.ts";
import type { HostProcess } from "./host-process.ts";
import { serveFunctions } from "./node-services.ts";
import { rulesFromHost } from "./options/modules.ts";
import { mistake } from "./options/option.ts";
import { questionsOf } from "./questions.ts";
import { hasColours, shown } from "./reporting.ts";
import { type GivenOptions, type PluginOptions, planOf } from "./setup.ts";
import { SHUFFLES } from "./shuffle.ts";
import { rerunWhenChanged } from "./watch.ts";
import { workerOf } from "./worker-under-test.ts";

const shownWarnings = new Set<string>();

function warnOnce(project: TestProject, warning: string): void {
  if (warning !== "" && !shownWarnings.has(warning)) project.vitest.logger.warn(shown(warning).trimEnd());
  shownWarnings.add(warning);
}

function refuseUnsupported({ config: { environment = "node" }, vitest }: TestProject): void {
  if (environment !== "node") {
    mistake(`Unexpected custom \`environment\` "${environment}". These tests run in the Workers runtime, so remove that setting.`);
  }
  const { enabled, provider } = vitest.config.coverage;
  if (enabled && provider === "v8") {
    mistake('V8 coverage is not supported by solid-workerd. Install @vitest/coverage-istanbul, and set `coverage.provider` to "istanbul".');
  }
}

export async function optionsOf(project: TestProject, given: GivenOptions): Promise<PluginOptions> {
  const inject = (key: string): unknown => Reflect.get(project.getProvidedContext(), key);
  return typeof given === "function" ? given({ inject }) : given;
}

export async function startRunner(host: HostProcess, project: TestProject, given: GivenOptions, vitest3?: Vitest3Settings): Promise<void> {
  refuseUnsupported(project);
  const options = await optionsOf(project, given);
  const { setup, services, additionalExports, ...plan } = planOf(options, { root: project.config.root, name: project.name });
  // Before the start, which a mistake in one of them would fail.
  rerunWhenChanged(project.vitest, setup.workers.flatMap(({ config }) => config ?? []));
  const { define, ...started } = await host.start(setup, questionsOf(project));
  for (const warning of [...plan.warnings, started.warnings]) warnOnce(project, warning);
  if (services.length > 0) serveFunctions(host, services);

  // Vite knows a module by its real path.
  const main = started.main === null ? undefined : await realpath(started.main).catch(() => started.main!);
  rerunWhenChanged(project.vitest, started.watch.concat(main ?? []));
  workerOf(project.vite.config).describe(main, [...plan.rules, ...rulesFromHost(started.rules)]);
  const vitestWorker = createRequire(`${project.vitest.distPath}/`).resolve(vitest3 ? "./worker.js" : "vitest/worker");
  const cacheFolder = join(project.vite.config.cacheDir, "solid-workerd");
  host.send({ topic: "settings", cwd: process.cwd(), cacheFolder, shuffles: SHUFFLES, hasColours: hasColours(), vitestWorker, vitest3, main, define, additionalExports });
  const [outcome] = (await once(host, "message")) as [FromRunner];
  if (outcome.topic === "failed") throw new Error(`Vitest did not start in the Workers runtime. ${outcome.trace}`);
}
