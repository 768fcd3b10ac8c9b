// Hands the command line to the project's own Vitest.
import module from "node:module";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type * as VitestNode from "vitest/node";
import { endCleanly, fail } from "./ending.ts";
import { HostProcess } from "./host-process.ts";
import { importHttpLazily } from "./lazy-http.ts";
import { rehearse } from "./rehearsal.ts";
import { chooseColours, junitFlags, screenFlags } from "./reporting.ts";
import { substitutePlugin } from "./substitution.ts";
import { judgeRuns } from "./verdict.ts";

const OLDEST_NODE = 20;
const VITEST_COMMANDS = ["run", "watch", "dev", "related", "list", "bench"];

interface Installed {
  readonly folder: string;
  readonly version: string;
  readonly engines?: { readonly node?: string };
}

const majorOf = (version: string): number => Number(/\d+/.exec(version)?.[0]);

function findVitest(): Installed {
  const require = module.createRequire(join(process.cwd(), "/"));
  try {
    const path = require.resolve("vitest/package.json");
    return { ...(require(path) as Installed), folder: dirname(path) };
  } catch {
    return fail("Vitest is not installed in this project. Run `npm install`, or add it with `npm install -D vitest`.");
  }
}

function requireVersions({ version, engines }: Installed): void {
  const node = process.versions.node;
  if (majorOf(node) < OLDEST_NODE) fail(`Vitest tests need Node.js ${OLDEST_NODE} or later, and \`node\` is ${node}.`);
  if (majorOf(version) < 1) fail(`This project has Vitest ${version}, and the oldest that runs here is 1.0.`);
  if (majorOf(node) < majorOf(engines?.node ?? "0")) fail(`Vitest ${version} needs Node.js ${engines!.node}, and \`node\` is ${node}.`);
}

export async function launch(parameters: readonly string[]): Promise<void> {
  const vitest = findVitest();
  requireVersions(vitest);
  chooseColours(parameters);
  // Its folder outlasts the run, so this comes before the temporary folder changes.
  module.enableCompileCache?.();
  endCleanly();
  if (!rehearse()) HostProcess.startSpare();
  await importHttpLazily();
  const command = VITEST_COMMANDS.includes(parameters[0]) || parameters.includes("--watch") ? [] : ["run"];
  // Without either flag, `related` watches whenever there is a terminal.
  const once = parameters[0] === "related" && !parameters.includes("--watch") ? ["--run"] : [];
  const program = join(vitest.folder, "vitest.mjs");
  process.argv = [process.execPath, program, ...command, ...parameters, ...once, ...screenFlags(parameters), ...junitFlags(majorOf(vitest.version), parameters)];
  judgeRuns((await import(pathToFileURL(join(vitest.folder, "dist/node.js")).href)) as typeof VitestNode);
  // Only now, since each import pays for the hook.
  await substitutePlugin();
  await import(pathToFileURL(program).href);
}
