// Fails the runs that Vitest would pass although they tested nothing in the Workers runtime.
import type * as VitestNode from "vitest/node";
import { fail } from "./ending.ts";
import { expectFiles } from "./head-start.ts";
import { POOL_PACKAGE } from "./packages.ts";

interface Task {
  readonly tasks?: readonly Task[];
  readonly result?: { readonly state: string };
}

let usesPlugin = false;
let vitest: VitestNode.Vitest | undefined;

/** For when a configuration asks for the Workers runtime. */
export function notePluginInUse(instance?: VitestNode.Vitest): void {
  usesPlugin = true;
  vitest ??= instance;
}

/** For Vitest 3 and earlier, where a file to run is a list that begins with its project. */
const namesPool = (file: object): boolean => (file as [{ config: { pool: string } }?])[0]?.config.pool.includes(POOL_PACKAGE) ?? false;

const hasRun = ({ tasks, result }: Task): boolean => (tasks ? tasks.some(hasRun) : result !== undefined && result.state !== "todo");

function requireMatch(): void {
  const { testNamePattern, watch, passWithNoTests } = vitest?.config ?? {};
  const files = vitest?.state.getFiles() ?? [];
  const isRun = process.argv[2] !== "list" && !watch;
  if (!isRun || process.exitCode || !testNamePattern || passWithNoTests || files.some(hasRun)) return;
  console.error(`error: No test's name matches ${testNamePattern}.`);
  process.exitCode = 1;
}

/** Without a plugin in the configuration, the sorting of the files is the one step of a run that is in reach. */
export function judgeRuns({ BaseSequencer }: typeof VitestNode): void {
  const { sort } = BaseSequencer.prototype;
  BaseSequencer.prototype.sort = function (files) {
    vitest = Reflect.get(this, "ctx") as VitestNode.Vitest;
    expectFiles(files);
    if (usesPlugin || files.some(namesPool)) return sort.call(this, files);
    return fail(
      "The Vitest configuration does not use Cloudflare's plugin, so no test would run in the Workers runtime. " +
        'Add cloudflareTest() from "@cloudflare/vitest-plugin" to its `plugins`.',
    );
  };
  process.on("exit", requireMatch);
}
