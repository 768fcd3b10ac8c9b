// Starts the first host as the last run started its own, while Node.js is still loading Vite and can answer nothing.
// The host is used only if this run then turns out to tell it exactly the same.
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { answerOf, HostProcess, type Opening } from "./host-process.ts";
import { questionsOf } from "./questions.ts";
import { planFor, settingsFor } from "./runner.ts";
import type { GivenOptions, Started } from "./setup.ts";

interface Script extends Opening {
  /** Of the driver and Node.js, either of which may have been replaced. */
  readonly maker: string;
  /** The files that the host reads its configuration from. */
  readonly watch: readonly string[];
}

const SCRIPT_FILE = resolve("node_modules/.cache/solid-workerd/opening.json");

const same = (one: unknown, other: unknown): boolean => JSON.stringify(one) === JSON.stringify(other);
const changeTimes = (paths: readonly string[]): unknown => paths.map((path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs);
const maker = (): string => `${changeTimes([process.env.SOLID_WORKERD_TEST_BINARY!, process.execPath])}`;

let rehearsal: { script: Script; host: HostProcess; times: unknown; started: Promise<Started | undefined> } | undefined;
let isRemembered = false;

/** Says whether there was a script. */
export function rehearse(): boolean {
  let script: Script;
  try {
    script = JSON.parse(readFileSync(SCRIPT_FILE, "utf8")) as Script;
  } catch {
    return false;
  }
  if (script.maker !== maker()) return false;
  const [times, host] = [changeTimes(script.watch), HostProcess.take()];
  host.keepDriverRunning(false);
  rehearsal = { script, host, times, started: host.rehearse(script) };
  return true;
}

/** Options beyond these may hold secrets, or name files that the run has yet to build. */
const isPlain = (given: GivenOptions): boolean => typeof given === "object" && !("miniflare" in given);

/** A host in which Vitest's worker listens, if the rehearsal was right. Only the first call can give one. */
export async function takeRehearsed(project: TestProject, given: GivenOptions): Promise<HostProcess | undefined> {
  if (rehearsal === undefined) return undefined;
  const { script, host, times, started: starting } = rehearsal;
  rehearsal = undefined;
  host.keepDriverRunning(true);
  const questions = questionsOf(project);
  const wasRight = async (): Promise<boolean> => {
    const plan = await planFor(project, given);
    const started = same(plan.setup, script.setup) && same(times, changeTimes(script.watch)) && (await starting);
    if (!started || !same(started.watch, script.watch) || !same(await settingsFor(project, plan, started), script.settings)) return false;
    return same(await Promise.all(script.questions.map((question) => answerOf(questions, question))), script.answers);
  };
  // An ordinary start reports any mistake.
  if (isPlain(given) && (await wasRight().catch(() => false))) {
    isRemembered = true;
    return host.answerWith(questions);
  }
  void host.stop();
  return undefined;
}

export function remember(given: GivenOptions, opening: Opening, watch: readonly string[]): void {
  // A `node_modules` of our making could hide the real one from other tools.
  if (isRemembered || !isPlain(given) || !existsSync("node_modules")) return;
  isRemembered = true;
  try {
    mkdirSync(dirname(SCRIPT_FILE), { recursive: true });
    writeFileSync(SCRIPT_FILE, JSON.stringify({ ...opening, watch, maker: maker() } satisfies Script), { mode: 0o600 });
  } catch {
    // A project that cannot be written to just starts a little later.
  }
}
