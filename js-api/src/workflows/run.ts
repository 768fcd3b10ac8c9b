// The Worker's side of one run: the `step` object, and the callbacks that the instance's object has it try.
import { Context, currentContext } from "../core/context.ts";
import { currentFrame, type Frame, runInFrame } from "../core/frame.ts";
import { logUncaught } from "../core/log.ts";
import { wakeAfter } from "../core/wakeups.ts";
import { RpcTarget } from "../rpc/lookup.ts";
import { type Bytes, concatBytes, copyBytes } from "../web/bytes.ts";
import { now } from "../web/clock.ts";
import { BytesReader, isLocked, isReadableStream, type ReadableStream } from "../web/streams/index.ts";
import { durationMs } from "./duration.ts";
import { failureOfAttempt, unstorableResult } from "./failures.ts";
import { fatalError, readStepArguments, type Task } from "./step-options.ts";
import { decode, encode, errorOf, faultOf } from "./values.ts";
import type { Attempt, AttemptResult, Fault, Host, Outcome, Runner, RunResult, Start, StepName, StepRequest } from "./wire.ts";
import { DYNAMIC_DELAY, keyOf, labelOf, MAX_VALUE_BYTES } from "./wire.ts";

const CHUNK_BYTES = 256 * 1024;
const DELAY_FUNCTION_MS = 5000;
const MAX_WAIT_YEARS = 5;
/** Among the locals of a rollback handler's frame. */
const IN_ROLLBACK = {};

const never = (): Promise<never> => new Promise(() => {});
const ignore = (): void => {};
const isInRollback = (): boolean => currentFrame().locals?.has(IN_ROLLBACK) === true;

function refuseInRollback(): void {
  if (isInRollback()) throw fatalError("Cannot execute steps during rollback phase");
}

function waitMs(duration: unknown, subject: string, name: string): number {
  const ms = durationMs(duration);
  if (Number.isNaN(ms)) throw new TypeError(`${subject} for "${name}" must be a number of milliseconds or a string such as "30 seconds"`);
  if (ms > durationMs(`${MAX_WAIT_YEARS} years`)) throw fatalError(`${subject} for "${name}" exceeds the maximum of ${MAX_WAIT_YEARS} years`);
  return ms;
}

function contextOf({ step: { name, count }, number, config }: Attempt): object {
  const { delay, ...retries } = config.retries;
  return { step: { name, count }, attempt: number, config: { ...config, retries: delay === DYNAMIC_DELAY ? retries : { ...retries, delay } } };
}

interface OpenTask extends Task {
  readonly frame: Frame;
  /** By attempt, since one that has timed out may still return. */
  values?: Map<number, Bytes>;
}

export class Run {
  /** Resolves when the object has ended the run, or has gone. No step settles after that. */
  readonly over: Promise<void>;
  readonly #host: Host;
  readonly #start: Start;
  readonly #context = currentContext();
  readonly #counts = new Map<string, number>();
  readonly #tasks = new Map<string, OpenTask>();
  readonly #ownWaiters: number;
  #pendingSteps = 0;
  #stepsDone = 0;

  readonly step = {
    do: async (name: string, ...rest: unknown[]): Promise<unknown> => {
      const [task, rollback] = readStepArguments(name, rest);
      refuseInRollback();
      const { stepLimit } = this.#start;
      if (++this.#stepsDone > stepLimit) {
        throw fatalError(`The limit of ${stepLimit} steps has been reached. This limit can be changed in your worker configuration.`);
      }
      const [step, frame] = [this.#next("do", name), currentFrame()];
      this.#tasks.set(keyOf(step), { ...task, frame });
      if (rollback) {
        const locals = new Map(frame.locals).set(IN_ROLLBACK, true);
        this.#tasks.set(keyOf({ ...step, kind: "rollback" }), { ...rollback, frame: { ...frame, locals } });
      }
      return this.#ask({ ...step, config: task.config, rollbackConfig: rollback?.config });
    },

    sleep: async (name: string, duration: unknown): Promise<void> => {
      const ms = waitMs(duration, "Sleep duration", name);
      await this.#ask({ ...this.#next("sleep", name), durationMs: ms, isInRollback: isInRollback() });
    },

    sleepUntil: async (name: string, time: Date | number): Promise<void> => {
      const untilMs = Number(time);
      if (Number.isNaN(untilMs)) throw new TypeError(`The time to sleep until for "${name}" must be a Date or a number of milliseconds`);
      const ms = waitMs(untilMs - now(), "Sleep duration", name);
      await this.#ask({ ...this.#next("sleep", name), durationMs: ms, untilMs, isInRollback: isInRollback() });
    },

    waitForEvent: async (name: string, options: { type: string; timeout?: unknown }): Promise<unknown> => {
      refuseInRollback();
      const ms = waitMs(options.timeout || "24 hours", "Wait for Event timeout duration", name);
      return this.#ask({ ...this.#next("waitForEvent", name), durationMs: ms, eventType: `${options.type}` });
    },
  };

  constructor(host: Host, start: Start) {
    this.#host = host;
    this.#start = start;
    this.over = host.attach(new RunnerTarget(this)).then(ignore, ignore);
    this.#ownWaiters = Context.waiterCount(this.#context);
  }

  finish(result: RunResult): void {
    if (!this.#context.ended) this.#host.finish(result).catch(ignore);
  }

  isQuiet(): boolean {
    return Context.waiterCount(this.#context) <= this.#ownWaiters + this.#pendingSteps;
  }

  async attempt(attempt: Attempt): Promise<AttemptResult> {
    const { step, undoes } = attempt;
    const task = this.#tasks.get(keyOf(step));
    if (task === undefined) {
      const error = { name: "RollbackMissing", message: "Rollback function not available in registry" };
      return { error, final: error };
    }
    try {
      const given = undoes
        ? { ctx: contextOf(undoes.attempt), error: errorOf(undoes.trigger), output: this.#decode(undoes.outcome), stepName: labelOf(step) }
        : contextOf(attempt);
      const { callback, frame } = task;
      const result = await runInFrame(frame, () => callback(given));
      if (undoes) return {};
      if (isReadableStream(result)) return await this.#store(attempt, result);
      const encoded = this.#encode(step, result);
      if (encoded.value) (task.values ??= new Map()).set(attempt.number, encoded.value);
      return encoded;
    } catch (error) {
      logUncaught(error, `Uncaught in attempt ${attempt.number} of the step "${labelOf(step)}" of the instance "${this.#start.id}":`);
      return failureOfAttempt(error);
    }
  }

  async delay(attempt: Attempt, error: Fault): Promise<number | Fault> {
    const { delay, frame } = this.#tasks.get(keyOf(attempt.step))!;
    const failure = (what: string): Fault => ({
      name: "NonRetryableDelayError",
      message: `The delay function for step "${labelOf(attempt.step)}" ${what}`,
    });
    const late = Promise.withResolvers<Fault>();
    const timer = wakeAfter(DELAY_FUNCTION_MS, () => late.resolve(failure(`did not return within ${DELAY_FUNCTION_MS / 1000} seconds`)));
    const ask = async (): Promise<number | Fault> => {
      const ms = durationMs(await runInFrame(frame, () => delay!({ ctx: contextOf(attempt), error: errorOf(error) })));
      if (Number.isFinite(ms) && ms >= 0) return ms;
      return failure('returned an invalid delay value (expected a number of ms or a duration string like "30 seconds")');
    };
    const result = await Promise.race([late.promise, ask().catch((thrown: unknown) => failure(`threw an error: ${faultOf(thrown).message}`))]);
    timer.cancel();
    return result;
  }

  #next(kind: StepName["kind"], givenName: unknown): StepName {
    const name = String(givenName);
    const count = (this.#counts.get(`${kind}:${name}`) ?? 0) + 1;
    this.#counts.set(`${kind}:${name}`, count);
    return { kind, name, count };
  }

  async #ask(request: StepRequest): Promise<unknown> {
    this.#context.assertCurrent("Client");
    this.#pendingSteps++;
    // The loss of the object is not the step's error, which Workers code could catch and act on.
    const outcome = (await this.#host.step(request).catch(ignore)) ?? (await never());
    this.#pendingSteps--;
    const task = this.#tasks.get(keyOf(request));
    this.#tasks.delete(keyOf(request));
    if (outcome.error) throw errorOf(outcome.error);
    return this.#decode(outcome.valueOfAttempt ? { value: task!.values!.get(outcome.valueOfAttempt) } : outcome);
  }

  #decode(outcome: Outcome): unknown {
    return decode(outcome, async (stream, index) => this.#host.readChunk(stream, index));
  }

  #encode(step: StepName, result: unknown): AttemptResult {
    if (result === undefined) return {};
    const value = encode(result);
    if (value === undefined) return unstorableResult(step.name);
    if (value.length <= MAX_VALUE_BYTES) return { value };
    return { error: { name: "WorkflowInternalError", message: `Step ${labelOf(step)} output is too large. Maximum allowed size is 1MiB.` } };
  }

  async #store(attempt: Attempt, stream: ReadableStream): Promise<AttemptResult> {
    if (isLocked(stream)) throw new TypeError("The ReadableStream has been locked to a reader.");
    const reader = new BytesReader(stream);
    for await (const chunk of evenChunks(reader)) {
      if (await this.#host.writeChunk(attempt, chunk)) continue;
      reader.cancel();
      break;
    }
    return { isStream: true };
  }
}

export async function* evenChunks(reader: BytesReader): AsyncGenerator<Bytes> {
  let [parts, bytes]: [Bytes[], number] = [[], 0];
  for (let rest = await reader.read(); rest !== undefined; rest = await reader.read()) {
    while (rest.length > 0) {
      const part = copyBytes(rest.subarray(0, CHUNK_BYTES - bytes));
      rest = rest.subarray(part.length);
      parts.push(part);
      if ((bytes += part.length) < CHUNK_BYTES) continue;
      yield concatBytes(parts);
      [parts, bytes] = [[], 0];
    }
  }
  if (bytes > 0) yield concatBytes(parts);
}

/** Each call through it gives the request its whole CPU time again. */
class RunnerTarget extends RpcTarget implements Runner {
  readonly #run: Run;

  constructor(run: Run) {
    super();
    this.#run = run;
  }

  attempt(attempt: Attempt): Promise<AttemptResult> {
    return this.#run.attempt(attempt);
  }

  delay(attempt: Attempt, error: Fault): Promise<number | Fault> {
    return this.#run.delay(attempt, error);
  }

  async isQuiet(): Promise<boolean> {
    return this.#run.isQuiet();
  }
}
