// One run of an instance's code, from its start until it ends, pauses or has only long waits left.
//
// A step that has ended is answered from the log. Each answer passes the output gate, so the run hears of an outcome
// only once it is durable.
import { currentContext } from "../../core/context.ts";
import { declareOps } from "../../core/ops.ts";
import { wakeAfter, type Wakeup } from "../../core/wakeups.ts";
import { RpcTarget } from "../../rpc/lookup.ts";
import type { Bytes } from "../../web/bytes.ts";
import { now } from "../../web/clock.ts";
import type { Attempt, Fault, Host, Outcome, Runner, RunResult, StepRequest } from "../wire.ts";
import { fatal, keyOf } from "../wire.ts";
import { Attempts } from "./attempts.ts";
import type { Ending, Log, Step } from "./log.ts";
import { ReplayOrder } from "./replay-order.ts";
import { type Ripe, Waits } from "./waits.ts";

const ops = declareOps<{ op_object_is_leaving(context: number): boolean; op_guests_replaced(): number }>();

const TICK_MS = 1000;
/**
 * A run stays in memory this long after its last step, and also if a wait ends within `NEAR_MS`. A replay repeats the
 * code outside steps, so it is put off for longer while that is cheap.
 */
const LINGER_MS = 2000;
const UNCROWDED = { sessions: 32, lingerMs: 30_000 };
const NEAR_MS = 10_000;
/** Work outside any step keeps a run that has waits in memory no longer than this. */
const MAX_BUSY_MS = 300_000;
const HUNG_MS = 30_000;
const MAX_LOSSES = 3;

/** On this thread. */
let openSessions = 0;

/** Each of these closes the session, unless there are rollbacks for it to run. */
export interface SessionOwner {
  /** Leaves memory until that time, or an event of one of those types. */
  sleepUntil(timeMs: number, eventTypes?: readonly string[]): void;
  pauseNow(): void;
  end(ending: Ending): void;
  /** Ends the instance, after any rollbacks. */
  unwind(ending: Ending, trigger: Fault): void;
}

export class Session {
  readonly #log: Log;
  readonly #owner: SessionOwner;
  readonly #closed = Promise.withResolvers<void>();
  readonly #order = new ReplayOrder();
  readonly #waits: Waits;
  readonly #replies = new Map<string, (outcome: Outcome | undefined) => void>();
  /** The steps whose rollback handlers the run has, by key. */
  readonly #undoable = new Set<string>();
  /** While rolling back: the steps to undo, the first last. */
  #toUndo: Step[] | undefined;
  #isUndoing = false;
  #runner: Runner | undefined;
  #attempts: Attempts | undefined;
  #isClosed = false;
  #isAdvancing = false;
  #hasReturned = false;
  #lastActiveMs = now();
  #tick: Wakeup;
  readonly #guestsReplaced = ops.op_guests_replaced();
  readonly #forgetCleanup = currentContext().onEnd(() => openSessions--);
  #due: { readonly atMs: number; readonly timer: Wakeup } | undefined;

  constructor(log: Log, owner: SessionOwner) {
    this.#log = log;
    this.#owner = owner;
    this.#waits = new Waits(log);
    openSessions++;
    this.#tick = wakeAfter(TICK_MS, () => void this.#look());
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  get isAttempting(): boolean {
    return (this.#attempts?.size ?? 0) > 0;
  }

  /** To be called once. */
  close(): void {
    openSessions--;
    this.#forgetCleanup();
    this.#isClosed = true;
    this.#attempts?.abandon();
    this.#tick.cancel();
    this.#due?.timer.cancel();
    for (const reply of this.#replies.values()) reply(undefined);
    this.#replies.clear();
    this.#closed.resolve();
  }

  attach(runner: Runner): Promise<void> {
    this.#runner = runner;
    this.#attempts = new Attempts(this.#log, runner, {
      retryLater: (step) => {
        this.#waits.add(step);
        this.#afterAttempt();
      },
      ended: (step, outcome, fatalError) => {
        this.#end(step, outcome);
        if (fatalError) this.#owner.end({ status: "errored", error: fatalError });
        else this.#afterAttempt();
      },
      lost: (cause) => this.lose(cause),
    });
    return this.closed;
  }

  step(request: StepRequest): Promise<Outcome | undefined> | undefined {
    if (this.#isClosed) return undefined;
    const key = keyOf(request);
    const { promise, resolve } = Promise.withResolvers<Outcome | undefined>();
    this.#replies.set(key, resolve);
    this.#lastActiveMs = now();
    if (request.rollbackConfig) this.#undoable.add(key);
    const known = this.#log.step(request);
    if (known?.order !== undefined) this.#order.add(known.order, () => this.#reply(key, this.#log.outcomeOf(known)));
    else if (!this.#log.record.ending || request.isInRollback) this.#proceed(request, known);
    this.#undoWhenReady();
    void this.#advance();
    return promise;
  }

  writeChunk(attempt: Attempt, chunk: Bytes): boolean {
    return this.#attempts!.writeChunk(attempt, chunk);
  }

  readChunk(stream: number, index: number): Bytes | undefined {
    if (this.#isClosed) throw new Error("The run that this stream belongs to is over.");
    return this.#log.chunk(stream, index);
  }

  finish(result: RunResult): void {
    if (this.#isClosed) return;
    this.#hasReturned = true;
    if (this.#log.record.ending) return this.#undoWhenReady();
    if ("error" in result) return this.#owner.unwind({ status: "errored", error: result.error }, result.trigger);
    this.#log.saveOutput(result.output, result.outputJson);
    this.#owner.end({ status: "complete" });
  }

  noteEvent(): void {
    this.#waits.noteEvent();
    void this.#advance();
  }

  /** From now on, only rollbacks run. */
  beginRollback(toUndo: Step[]): void {
    this.#attempts?.abandon();
    this.#waits.clear();
    this.#toUndo = toUndo;
    this.#undoWhenReady();
  }

  /** The Worker's request has died. That is the error of each step under way, or with none of the run itself. */
  lose(cause: unknown): void {
    if (this.#isClosed) return;
    const error = cause instanceof Error ? { name: cause.name, message: cause.message } : fatal(String(cause));
    const [{ record }, wasAttempting] = [this.#log, this.isAttempting];
    this.#isClosed = true;
    if (wasAttempting) this.#attempts!.failAll(error);
    else record.losses = (record.losses ?? 0) + 1;
    if (!wasAttempting && record.losses! >= MAX_LOSSES) this.#owner.end(record.ending ?? { status: "errored", error });
    else this.#owner.sleepUntil(now() + (wasAttempting ? 0 : TICK_MS));
  }

  /** Begins a step that has not ended, or takes it up where an earlier run left it. */
  #proceed(request: StepRequest, known: Step | undefined): void {
    if (!known && request.untilMs !== undefined && request.durationMs! < 0) {
      return this.#reply(keyOf(request), { error: { name: "Error", message: "You can't sleep until a time in the past, time-traveler" } });
    }
    const step = known ?? this.#begin(request);
    if (step.config && (step.isAttempting || step.attempts === 0)) this.#attempts!.start(step);
    else this.#waits.add(step);
  }

  #begin(request: StepRequest): Step {
    const { kind, config, durationMs, eventType } = request;
    const log = this.#log;
    const id = config
      ? log.append(kind === "do" ? "step_started" : "rollback_step_started", request, { config })
      : kind === "sleep"
        ? log.append("sleep_started", request, { durationMs })
        : log.append("wait_started", request, { eventType });
    const step: Step = { ...request, id, attempts: 0, interruptions: 0 };
    if (config) return step;
    step.dueMs = log.clock() + durationMs!;
    log.saveStep(step);
    return step;
  }

  #end(step: Step, outcome: Outcome): void {
    const order = this.#log.endStep(step, outcome);
    this.#lastActiveMs = now();
    if (this.#isClosed) return;
    if (step.kind === "rollback") return this.#undoNext();
    const told = outcome.value ? { valueOfAttempt: step.attempts } : outcome;
    // The run must not hear of it if it is to stop here, or it would go on to its next step.
    if (!this.#mustStop()) this.#order.add(order, () => this.#reply(keyOf(step), told));
  }

  #reply(key: string, outcome: Outcome): void {
    this.#replies.get(key)?.(outcome);
    this.#replies.delete(key);
  }

  /** Between steps, a run gives way to a pause, a stop, a move to another node, and new code. */
  #mustStop(): boolean {
    if (this.#isClosed) return true;
    if (this.isAttempting) return false;
    if (this.#log.record.status === "waitingForPause") this.#owner.pauseNow();
    else if (ops.op_object_is_leaving(currentContext().id) || ops.op_guests_replaced() !== this.#guestsReplaced) this.#owner.sleepUntil(now());
    return this.#isClosed;
  }

  #afterAttempt(): void {
    if (!this.#mustStop()) void this.#advance();
  }

  /** Before anything is skipped or a wait ends, the run has made every request that its answers so far lead to. */
  async #advance(): Promise<void> {
    if (this.#isAdvancing || this.#runner === undefined) return;
    this.#isAdvancing = true;
    while (!this.#isClosed && (this.#order.isHolding || this.#waits.mayBeRipe)) {
      const { deliveries } = this.#order;
      await this.#isQuiet();
      if (this.#isClosed || this.#order.deliveries !== deliveries) continue;
      if (this.#order.isHolding) this.#order.skip();
      else for (const ripe of this.#waits.takeRipe()) if (!this.#isClosed) this.#ripen(ripe);
    }
    this.#isAdvancing = false;
    const atMs = this.#waits.nextDueMs;
    if (this.#isClosed || atMs === (this.#due?.atMs ?? Infinity)) return;
    this.#due?.timer.cancel();
    const ring = (): void => {
      this.#due = undefined;
      void this.#advance();
    };
    this.#due = atMs === Infinity ? undefined : { atMs, timer: wakeAfter(Math.ceil(atMs - now()), ring) };
  }

  #ripen({ step, event }: Ripe): void {
    if (step.config) return this.#attempts!.start(step);
    this.#log.append(step.kind === "sleep" ? "sleep_completed" : event ? "wait_completed" : "wait_timed_out", step);
    if (step.kind === "sleep") return this.#end(step, {});
    if (!event) return this.#end(step, { error: { name: "WorkflowTimeoutError", message: `Execution timed out after ${step.durationMs}ms` } });
    this.#log.deleteEvent(event[0]);
    this.#end(step, { event: event[1] });
  }

  async #isQuiet(): Promise<boolean> {
    try {
      return await this.#runner!.isQuiet();
    } catch (cause) {
      this.lose(cause);
      return false;
    }
  }

  /** Decides whether the run is still worth its memory. */
  async #look(): Promise<void> {
    const lastActiveMs = this.#lastActiveMs;
    const isIdle = (): boolean => !this.#isClosed && !this.isAttempting && !this.#isAdvancing && this.#lastActiveMs === lastActiveMs;
    if (this.#mustStop()) return;
    this.#tick = wakeAfter(TICK_MS, () => void this.#look());
    const idleMs = now() - lastActiveMs;
    const lingerMs = openSessions > UNCROWDED.sessions || this.#log.record.slot || this.#toUndo ? LINGER_MS : UNCROWDED.lingerMs;
    if (idleMs < lingerMs || !isIdle() || this.#runner === undefined) return;
    const isQuiet = await this.#isQuiet();
    if (!isIdle() || this.#waits.mayBeRipe) return;
    if (this.#toUndo && !this.#isUndoing) {
      if (isQuiet || idleMs > MAX_BUSY_MS) this.#undoNext();
    } else if (this.#waits.size > 0) {
      const { nextDueMs, eventTypes } = this.#waits;
      if ((isQuiet || idleMs > MAX_BUSY_MS) && nextDueMs > now() + NEAR_MS) this.#owner.sleepUntil(nextDueMs, eventTypes);
    } else if (isQuiet && idleMs > HUNG_MS) {
      const error = fatal("The Workflow's code has hung: it awaits a promise that nothing can settle");
      this.#owner.unwind({ status: "errored", error }, error);
    }
  }

  /** A replay has to reach each step to undo before its handler is there. The last step is reached last. */
  #undoWhenReady(): void {
    if (this.#isClosed || this.#isUndoing || this.#toUndo === undefined || this.#runner === undefined) return;
    if (this.#hasReturned || this.#toUndo.findLast((step) => !this.#undoable.has(keyOf(step))) === undefined) this.#undoNext();
  }

  #undoNext(): void {
    this.#isUndoing = true;
    const toUndo = this.#toUndo!;
    let failed = false;
    for (; toUndo.length > 0 && !failed; toUndo.pop()) {
      const { name, count, rollbackConfig } = toUndo.at(-1)!;
      const request: StepRequest = { kind: "rollback", name, count, config: rollbackConfig };
      const known = this.#log.step(request);
      if (known?.order === undefined) {
        this.#proceed(request, known);
        return void this.#advance();
      }
      failed = known.error !== undefined;
    }
    this.#log.append(failed ? "rollback_errored" : "rollback_completed");
    this.#owner.end(this.#log.record.ending!);
  }
}

/** All of a session that the Worker can call. */
export class HostTarget extends RpcTarget implements Host {
  readonly #session: Session;

  constructor(session: Session) {
    super();
    this.#session = session;
  }

  attach(runner: Runner): Promise<void> {
    return this.#session.attach(runner);
  }

  async step(request: StepRequest): Promise<Outcome | undefined> {
    return this.#session.step(request);
  }

  async writeChunk(attempt: Attempt, chunk: Bytes): Promise<boolean> {
    return this.#session.writeChunk(attempt, chunk);
  }

  async readChunk(stream: number, index: number): Promise<Bytes | undefined> {
    return this.#session.readChunk(stream, index);
  }

  async finish(result: RunResult): Promise<void> {
    this.#session.finish(result);
  }
}
