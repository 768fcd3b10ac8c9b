// Starts the host of a project's next test file while the one before it runs.
import type { TestProject } from "vitest/node";
import { HostProcess } from "./host-process.ts";
import { remember, takeRehearsed } from "./rehearsal.ts";
import { startRunner } from "./runner.ts";
import type { GivenOptions } from "./setup.ts";

export interface Starting {
  readonly host: HostProcess;
  readonly started: Promise<void>;
}

const filesLeft = new Map<unknown, number>();
const ahead = new Map<unknown, Starting>();

/** For the start of a run. Hosts left from one that was cut short may have an old configuration. */
export function expectFiles(files: readonly { readonly project: unknown }[]): void {
  for (const { host } of ahead.values()) void host.stop();
  ahead.clear();
  filesLeft.clear();
  for (const { project } of files) filesLeft.set(project, (filesLeft.get(project) ?? 0) + 1);
}

function start(project: TestProject, given: GivenOptions): Starting {
  const host = HostProcess.take();
  const started = startRunner(host, project, given).then(({ opening, started: { watch } }) => remember(given, opening, watch));
  return { host, started };
}

export async function takeHost(project: TestProject, given: GivenOptions): Promise<Starting> {
  const rehearsed = await takeRehearsed(project, given);
  const taken = rehearsed ? { host: rehearsed, started: Promise.resolve() } : (ahead.get(project) ?? start(project, given));
  const left = (filesLeft.get(project) ?? 0) - 1;
  if (!rehearsed) ahead.delete(project);
  filesLeft.set(project, left);
  taken.host.keepDriverRunning(true);
  if (left > 0 && project.config.isolate && !ahead.has(project)) {
    const next = start(project, given);
    next.host.keepDriverRunning(false);
    // Whoever takes it hears of a failure.
    next.started.catch(() => {});
    ahead.set(project, next);
  }
  return taken;
}
