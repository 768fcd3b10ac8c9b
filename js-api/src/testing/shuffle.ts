// `--shuffle`: tells the scheduler (runtime/engine/src/shard/shuffle) where each test begins and ends.
import { defineBuiltin } from "../core/builtins.ts";
import { declareOps } from "../core/ops.ts";
import { Port } from "../core/port.ts";
import { wakeAfter } from "../core/wakeups.ts";
import { driverCalls } from "./driver.ts";

const ops = declareOps<{
  op_shuffle_start(tests: number, driverPort: number): string | null;
  op_shuffle_begin_test(key: string, patienceMs: number): number;
  op_shuffle_end_test(): string[];
  op_shuffle_pause(isPaused: boolean): void;
  op_shuffle_has_mail(): boolean;
}>();

/** How much longer late events may make a test. `vi.waitFor` gives up after four times as long. */
const PATIENCE_MS = 250;
const SHARE_OF_TIMEOUT = 0.1;
/** Work that a test leaves behind may never end. */
const MAX_DRAINING_TURNS = 100;

interface VitestTask {
  readonly name: string;
  readonly suite?: VitestTask;
  readonly file: { readonly name: string };
  readonly timeout?: number;
  readonly result?: { readonly state: string; readonly errors?: readonly { message?: unknown; stack?: string }[] };
}

let seed: string | null = null;
let runningTests = 0;
let randomState = 0;
const attempts = new Map<string, number>();

export const isShuffling = (): boolean => seed !== null;

/** Mulberry32. */
function random(): number {
  let bits = (randomState = (randomState + 0x6d2b79f5) | 0);
  bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
  bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
  return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
}

/** Concurrent tests share the shuffle of the first. */
export function beginTest(name: string, timeoutMs = Infinity): void {
  if (seed === null || runningTests++ > 0) return;
  if (attempts.size === 0) Math.random = random;
  // So that two tests of one name do not draw the same "unique" keys.
  const attempt = (attempts.get(name) ?? 0) + 1;
  attempts.set(name, attempt);
  randomState = ops.op_shuffle_begin_test(`${seed} ${attempt} ${name}`, Math.min(PATIENCE_MS, timeoutMs * SHARE_OF_TIMEOUT));
}

const quoted = (word: string): string => (/^[\w./=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Gives what is to be added to the test's error, if it failed. `filters` are the arguments that select it. */
export async function endTest(filters: readonly string[]): Promise<string> {
  if (seed === null) return "";
  const replay = `\nReplay: solid-workerd test --shuffle=${seed} ${filters.map(quoted).join(" ")}`;
  if (--runningTests > 0) return `\n${replay}`;
  const notes = ops.op_shuffle_end_test();
  // Mail that is still on its way must not meet the next test.
  for (let turn = 0; turn < MAX_DRAINING_TURNS && ops.op_shuffle_has_mail(); turn++) {
    await new Promise<void>((resolve) => wakeAfter(0, resolve));
  }
  return `\n\nThe shuffle${notes.length === 0 ? " delayed and evicted nothing in this test." : [":", ...notes].join("\n  ")}${replay}`;
}

const namesOf = (task?: VitestTask): string[] => (task ? [...namesOf(task.suite), task.name] : []);

function shuffleVitestTest(task: VitestTask, onTestFinished: (hook: () => Promise<void>) => void): void {
  const earlierErrors = task.result?.errors?.length ?? 0;
  beginTest([task.file.name, ...namesOf(task)].join(" > "), task.timeout || Infinity);
  onTestFinished(async () => {
    const report = await endTest([task.file.name, "-t", task.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")]);
    const error = task.result?.errors?.[earlierErrors];
    if (typeof error?.message !== "string") return;
    // Some reporters show the message, and others the stack.
    error.stack &&= error.stack.replace(error.message, (message) => message + report);
    error.message += report;
  });
}

/** Does nothing unless the run has a seed. `driver` belongs to the request that the tests run in. */
export function startShuffle(driver: Port): void {
  seed = ops.op_shuffle_start(driver.context.id, Port.handleOf(driver));
  if (seed === null) return;
  driverCalls.onChange = (isBusy) => ops.op_shuffle_pause(isBusy);
  defineBuiltin("solid:test-shuffle", () => ({ shuffleVitestTest }));
}
