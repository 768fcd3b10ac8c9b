// Starts a host for one of Vitest's projects, up to the point where Vitest's worker listens in it.
import { once } from "node:events";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import type { TestProject } from "vitest/node";
import type { FromRunner } from "../../js-api/src/testing/wire.ts";
import type { HostProcess } from "./host-process.ts";
import { questionsOf } from "./questions.ts";
import { type GivenOptions, setupOf } from "./setup.ts";
import { workerOf } from "./worker-under-test.ts";

const shownWarnings = new Set<string>();

export async function startRunner(host: HostProcess, project: TestProject, given: GivenOptions): Promise<void> {
  const { root } = project.config;
  const inject = (key: string): unknown => Reflect.get(project.getProvidedContext(), key);
  const options = typeof given === "function" ? await given({ inject }) : given;
  const { define, rules, warnings, ...started } = await host.start(setupOf(options, root), questionsOf(project.vite));
  if (warnings !== "" && !shownWarnings.has(warnings)) project.vitest.logger.warn(warnings.trimEnd());
  shownWarnings.add(warnings);

  const main = options.main === undefined ? (started.main ?? undefined) : resolve(root, options.main);
  workerOf(project.vite.config).describe(main, rules);
  const vitestWorker = createRequire(`${project.vitest.distPath}/`).resolve("vitest/worker");
  host.send({ topic: "settings", cwd: process.cwd(), vitestWorker, main, define });
  const [outcome] = (await once(host, "message")) as [FromRunner];
  if (outcome.topic === "failed") throw new Error(`Vitest did not start in the Workers runtime. ${outcome.trace}`);
}
