// Runs a workerd-style test module: each export with a `test` method, in a request of its own.
//
// runtime/cli/src/test/modules/execute.rs directs it, in JSON. Each report is a question, which the next order answers.
import { type Context, currentContext } from "../core/context.ts";
import { defineInterface, isObject } from "../core/conversions.ts";
import { currentFrame } from "../core/frame.ts";
import { interceptBackgroundFailures, traceOf } from "../core/log.ts";
import { declareOps } from "../core/ops.ts";
import type { Port } from "../core/port.ts";
import { decodeUtf8, encodeUtf8 } from "../web/encoding.ts";
import { env } from "../worker/bindings.ts";
import { WorkerEntrypoint } from "../worker/entrypoint.ts";
import { defineWorkerEvent, runWorkerEvent } from "../worker/events.ts";
import type { ExecutionContext } from "../worker/execution-context.ts";
import { callHandler } from "../worker/handlers.ts";
import { fillExports } from "../worker/loopback.ts";
import { setMainExports, settings } from "../worker/settings.ts";
import { startFaults } from "../worker/start-faults.ts";
import { watchWaitUntil } from "../worker/wait-until.ts";
import { importFile } from "./evaluation.ts";
import { beginTest, endTest, startShuffle } from "./shuffle.ts";

type Exports = Readonly<Record<string, unknown>>;

interface Orders {
  readonly module: string;
  readonly pattern: string | null;
  /** As the command line would name it. */
  readonly file: string;
  readonly shuffles: boolean;
  readonly timeoutMs: number | null;
}

interface Listing {
  readonly chosen: readonly string[];
  readonly skipped: readonly string[];
  readonly failure?: string;
}

interface AssertionError extends Error {
  readonly actual: unknown;
  readonly expected: unknown;
  readonly operator: string;
  readonly generatedMessage: boolean;
}

const ops = declareOps<{ op_test_ask(question: Uint8Array): Uint8Array }>();

const MAX_CAUSES = 10;
const DIFFED_OPERATORS = ["strictEqual", "deepStrictEqual", "deepEqual", "=="];
// Tests may replace the globals.
const { parse, stringify } = JSON;

function report<Order>(value: Listing | string | null): Order {
  const json = stringify(value, (_, part: unknown) => (typeof part === "string" ? part.toWellFormed() : part));
  return parse(decodeUtf8(ops.op_test_ask(encodeUtf8(json)))) as Order;
}

class TestController {}
defineInterface(TestController, "TestController");

const isEntrypointClass = (value: unknown): value is typeof WorkerEntrypoint =>
  typeof value === "function" && value.prototype instanceof WorkerEntrypoint;

function isTest(exported: unknown): boolean {
  // workerd takes an exported regular expression for a test too, which always passes.
  const owner = isEntrypointClass(exported) ? exported.prototype : typeof exported === "function" || exported instanceof RegExp ? null : exported;
  // A stub claims to have every method.
  return isObject(owner) && "test" in owner && typeof owner.test === "function" && typeof Reflect.get(owner, "no such method") !== "function";
}

/** In workerd's order: `default`, the objects by name, and the classes by name. */
function namesOfTests(tests: Exports): string[] {
  const rank = (name: string): number => (name === "default" ? 0 : isEntrypointClass(tests[name]) ? 2 : 1);
  const names = Object.keys(tests).filter((name) => isTest(tests[name]));
  return names.sort().sort((one, other) => rank(one) - rank(other));
}

/** The test file's exports win over those of `main`, unless they are nothing but tests. */
function workerExports(main: Exports, tests: Exports): Exports {
  const isOnlyTest = (value: unknown): boolean => isTest(value) && typeof value === "object" && `${Object.keys(value!)}` === "test";
  const own = Object.entries(tests).filter(([name, value]) => !(name in main && isOnlyTest(value)));
  return { ...main, ...Object.fromEntries(own) };
}

/** `node:assert` leaves the diff out where the test gave a message of its own. */
function missingDiff(thrown: unknown): string {
  const { name, generatedMessage, actual, expected, operator, constructor } = Object(thrown) as AssertionError;
  if (name !== "AssertionError" || generatedMessage !== false || !DIFFED_OPERATORS.includes(operator)) return "";
  const { message } = Reflect.construct(constructor, [{ actual, expected, operator }]) as Error;
  return (thrown as Error).message.includes(message.slice(message.indexOf("\n") + 1).trim()) ? "" : `\n${message}`;
}

function describe(thrown: unknown, depth = 0): string {
  const cause = thrown instanceof Error && depth < MAX_CAUSES ? thrown.cause : undefined;
  return traceOf(thrown) + missingDiff(thrown) + (cause === undefined ? "" : `\nCaused by: ${describe(cause, depth + 1)}`);
}

/** Gives the trace of its failure. As in workerd, what its timers and `waitUntil` work throw counts too. */
async function runTest(exported: object, ctx: ExecutionContext): Promise<string | null> {
  const context: Context = currentContext();
  const backgroundEnds = watchWaitUntil(context);
  const failures: unknown[] = [];
  interceptBackgroundFailures((thrown) => currentFrame().context === context && failures.push(thrown) > 0);
  try {
    if (isEntrypointClass(exported)) await callHandler(new exported(ctx, env), "test", [new TestController(), undefined, undefined]);
    else await callHandler(exported, "test", [new TestController(), env, ctx]);
  } catch (thrown) {
    return [...failures, thrown].map((failure) => describe(failure)).join("\n");
  }
  await backgroundEnds();
  return failures.length === 0 ? null : failures.map((failure) => describe(failure)).join("\n");
}

async function load({ module, pattern }: Orders): Promise<Listing> {
  const filter = new RegExp(pattern ?? "");
  const { main, tests } = (await importFile(`/${module}`)) as Readonly<Record<string, Exports>>;
  setMainExports(workerExports(main, tests));
  const [fault] = startFaults();
  if (fault !== undefined) return { chosen: [], skipped: [], failure: fault.message };
  fillExports();
  defineWorkerEvent("test", (ctx, name: string) => runTest(tests[name] as object, ctx));
  const names = namesOfTests(tests);
  return { chosen: names.filter((name) => filter.test(name)), skipped: names.filter((name) => !filter.test(name)) };
}

/** Until the command ends the process. */
export async function runModule(driver: Port): Promise<never> {
  const failed = (thrown: unknown): Listing => ({ chosen: [], skipped: [], failure: describe(thrown) });
  const orders = report<Orders>(null);
  if (orders.shuffles) startShuffle(driver);
  let name = report<string>(await load(orders).catch(failed));
  for (;;) {
    beginTest(`${orders.file} > ${name}`, orders.timeoutMs ?? Infinity);
    const failure = await runWorkerEvent<string | null>(settings.name, "test", name).catch(describe);
    const shuffle = await endTest([orders.file, "-t", `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`]);
    name = report(failure === null ? null : failure + shuffle);
  }
}
