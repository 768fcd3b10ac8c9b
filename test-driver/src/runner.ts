// Starts a host for one of Vitest's projects, up to the point where Vitest's worker listens in it.
import { once } from "node:events";
import { realpath } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import type { Answer, FromRunner, RunnerSettings, Vitest3Settings } from "../../js-api/src/testing/wire.ts";
import type { HostProcess, Opening, Question } from "./host-process.ts";
import { serveFunctions } from "./node-services.ts";
import { rulesFromHost } from "./options/modules.ts";
import { mistake } from "./options/option.ts";
import { questionsOf } from "./questions.ts";
import { hasColours, shown } from "./reporting.ts";
import { type GivenOptions, type Plan, type PluginOptions, planOf, type Started } from "./setup.ts";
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

export async function planFor(project: TestProject, given: GivenOptions): Promise<Plan> {
  refuseUnsupported(project);
  const plan = planOf(await optionsOf(project, given), { root: project.config.root, name: project.name });
  // Before the start, which a mistake in one of them would fail.
  rerunWhenChanged(project.vitest, plan.setup.workers.flatMap(({ config }) => config ?? []));
  return plan;
}

/** Also tells Vite and the user what the host has found. */
export async function settingsFor(project: TestProject, plan: Plan, started: Started, vitest3?: Vitest3Settings): Promise<RunnerSettings> {
  for (const warning of [...plan.warnings, started.warnings]) warnOnce(project, warning);
  // Vite knows a module by its real path.
  const main = started.main === null ? undefined : await realpath(started.main).catch(() => started.main!);
  rerunWhenChanged(project.vitest, started.watch.concat(main ?? []));
  workerOf(project.vite.config).describe(main, [...plan.rules, ...rulesFromHost(started.rules)]);
  return {
    topic: "settings",
    cwd: process.cwd(),
    cacheFolder: join(project.vite.config.cacheDir, "solid-workerd"),
    shuffles: SHUFFLES,
    hasColours: hasColours(),
    vitestWorker: createRequire(`${project.vitest.distPath}/`).resolve(vitest3 ? "./worker.js" : "vitest/worker"),
    vitest3,
    main,
    define: started.define,
    additionalExports: plan.additionalExports,
  };
}

export async function startRunner(
  host: HostProcess,
  project: TestProject,
  given: GivenOptions,
  vitest3?: Vitest3Settings,
): Promise<{ opening: Opening; started: Started }> {
  const plan = await planFor(project, given);
  const started = await host.start(plan.setup, questionsOf(project));
  if (plan.services.length > 0) serveFunctions(host, plan.services);
  const settings = await settingsFor(project, plan, started, vitest3);
  const [questions, answers]: [Question[], Answer[]] = [[], []];
  const [noteQuestion, noteAnswer] = [(it: Question) => questions.push(it), (it: Answer) => answers.push(it)];
  host.on("question", noteQuestion).on("answer", noteAnswer).send(settings);
  const [outcome] = (await once(host, "message")) as [FromRunner];
  host.off("question", noteQuestion).off("answer", noteAnswer);
  if (outcome.topic === "failed") throw new Error(`Vitest did not start in the Workers runtime. ${outcome.trace}`);
  return { opening: { setup: plan.setup, settings, questions, answers }, started };
}
