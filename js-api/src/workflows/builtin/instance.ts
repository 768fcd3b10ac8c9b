// The built-in class with one object for each Workflow instance, named `<workflow>/<id>`.
//
// The instance's code runs inside the object's alarm, which stays set until its handler returns. So whatever cuts a run
// short, the alarm starts another, on whichever node has the object by then.
import { log as print, LogLevel } from "../../core/log.ts";
import { wakeAfter } from "../../core/wakeups.ts";
import { randomUuid } from "../../crypto/random.ts";
import { DurableObject } from "../../objects/instance.ts";
import type { Bytes } from "../../web/bytes.ts";
import { now } from "../../web/clock.ts";
import { runWorkerEvent } from "../../worker/events.ts";
import { durationMs } from "../duration.ts";
import type { Creation, DeclaredWorkflow, Fault, HistoryPage, Refusal, Report, Start, StepName } from "../wire.ts";
import { RUN_EVENT } from "../wire.ts";
import { plain } from "./attempts.ts";
import { findWorkflow } from "./declared.ts";
import { type Ending, Log, type Step } from "./log.ts";
import { sendDurably } from "./sending.ts";
import { HostTarget, Session, type SessionOwner } from "./session.ts";
import { storageOf } from "./storage.ts";

const DEFAULT_RETENTION = "30 days";
/** Cloudflare calls an instance "running" until it has been idle this long. */
const WAITING_AFTER_MS = 300_000;
/** Bounds how long a subscriber that has gone keeps the object in memory. */
const LONG_POLL_MS = 5000;
const MISSING_CODE_RETRY = { firstMs: 500, longestMs: 60_000 };

export class WorkflowInstance extends DurableObject {
  static readonly durableMethods = ["create", "admit"];
  readonly #storage = storageOf(this.ctx);
  #log = Log.open(this.#storage);
  #session: Session | undefined;

  readonly #owner: SessionOwner = {
    sleepUntil: (timeMs, eventTypes = []) => {
      this.#log!.record.asleep = { sinceMs: now(), eventTypes };
      this.#stop(timeMs);
    },
    pauseNow: () => this.#pauseNow(),
    end: (ending) => this.#end(ending),
    unwind: (ending, trigger) => this.#unwind(ending, trigger),
  };

  create(creation: Creation): Refusal | undefined {
    if (this.#log) return "exists";
    const log = (this.#log = Log.create(this.#storage, creation));
    log.append("workflow_queued");
    log.append("workflow_started");
    this.#enqueue();
    return undefined;
  }

  exists(): boolean {
    return this.#log !== undefined;
  }

  status(): Report | Refusal {
    if (!this.#log) return "missing";
    const { status, error, asleep } = this.#log.record;
    if (status === "running" && asleep && now() - asleep.sinceMs > WAITING_AFTER_MS) return { status: "waiting" };
    return { status, error, outputJson: status === "complete" ? this.#log.outputJson() : undefined };
  }

  pause(): Refusal | undefined {
    const log = this.#log;
    if (!log) return "missing";
    if (log.record.status !== "running" && log.record.status !== "queued") return undefined;
    log.record.status = "waitingForPause";
    log.append("workflow_waiting_for_pause");
    if (this.#session?.isAttempting) log.save();
    else this.#pauseNow();
    return undefined;
  }

  resume(): Refusal | undefined {
    const log = this.#log;
    if (!log) return "missing";
    const { record } = log;
    if (record.status === "waitingForPause") {
      this.#markRunning();
      log.save();
    } else if (record.status === "paused") {
      record.pausedMs += now() - record.pausedSinceMs!;
      record.pausedSinceMs = undefined;
      this.#enqueue();
    }
    return undefined;
  }

  async terminate(rollsBack: boolean): Promise<Refusal | undefined> {
    const log = this.#log;
    if (!log) return "missing";
    if (log.hasEnded) return "ended";
    if (!rollsBack) this.#end({ status: "terminated" });
    else if (!log.record.ending) this.#unwind({ status: "terminated" }, { name: "Error", message: "Instance terminated during rollback" });
    while (this.#log === log && log.record.ending) await log.changed();
    return undefined;
  }

  restart(from: StepName | undefined): Refusal | undefined {
    const log = this.#log;
    if (!log) return "missing";
    const step = from && log.step(from);
    if (from && !step) return "noSuchStep";
    this.#stop(undefined);
    log.rewind(step);
    const { record } = log;
    record.ending = record.error = record.expiresMs = record.pausedSinceMs = record.losses = undefined;
    if (!step) {
      record.stepsEnded = 0;
      log.append("workflow_queued");
      log.append("workflow_started");
    }
    this.#enqueue();
    return undefined;
  }

  erase(): Refusal | undefined {
    const log = this.#log;
    if (!log) return "missing";
    this.#stop(undefined);
    this.#storage.deleteAll();
    this.#log = undefined;
    log.announce();
    return undefined;
  }

  sendEvent(type: string, payload: Bytes): Refusal | undefined {
    const log = this.#log;
    if (!log) return "missing";
    if (log.hasEnded) return undefined;
    log.saveEvent(type, payload);
    this.#session?.noteEvent();
    if (log.record.asleep?.eventTypes.includes(type)) this.#storage.setAlarm(now());
    return undefined;
  }

  /** Waits a while if there is nothing after `cursor`. */
  async history(cursor: number, filter: readonly string[] | undefined): Promise<HistoryPage | Refusal> {
    if (!this.#log) return "missing";
    const page = this.#log.page(cursor, filter);
    if (page.isLast || page.cursor > cursor) return page;
    const { promise, resolve } = Promise.withResolvers<void>();
    const timer = wakeAfter(LONG_POLL_MS, resolve);
    await Promise.race([promise, this.#log.changed()]);
    timer.cancel();
    return this.#log?.page(cursor, filter) ?? "missing";
  }

  readChunk(stream: number, index: number): Bytes | undefined | Refusal {
    return this.#log ? this.#log.chunk(stream, index) : "missing";
  }

  /** The Workflow's queue has a place for it. */
  admit(ticket: string): void {
    if (this.#log?.record.slot?.ticket !== ticket) return;
    this.#log.record.slot = { ticket, isHeld: true };
    this.#log.save();
    this.#storage.setAlarm(now());
  }

  async alarm(): Promise<void> {
    const log = this.#log;
    if (!log || log.record.status === "paused") return;
    const { record } = log;
    if (log.hasEnded) return now() < record.expiresMs! ? this.#storage.setAlarm(record.expiresMs!) : void this.erase();
    if (record.status === "waitingForPause") return this.#pauseNow();
    const workflow = findWorkflow(record.workflow);
    if (!workflow) return this.#awaitCode(record.codeMissingSinceMs);
    if (workflow.concurrency === null || record.slot?.isHeld) return this.#run(log, workflow);
    if (record.slot) return;
    record.slot = { ticket: randomUuid(), isHeld: false };
    log.save();
    sendDurably("WorkflowQueue", record.workflow, "join", [record.workflow, record.id, record.slot.ticket]);
  }

  protected get log(): Log | undefined {
    return this.#log;
  }

  protected hostFor(session: Session, _log: Log): HostTarget {
    return new HostTarget(session);
  }

  #run(log: Log, { worker, class: className, stepLimit }: DeclaredWorkflow): Promise<void> {
    const { record } = log;
    const { workflow, id, createdMs, schedule, asleep, codeMissingSinceMs } = record;
    if (asleep || record.status === "queued") {
      if (record.status === "queued") this.#markRunning();
      record.asleep = record.codeMissingSinceMs = undefined;
      log.save();
    }
    const session = (this.#session = new Session(log, this.#owner));
    if (record.ending) session.beginRollback(this.#stepsToUndo());
    const start: Start = { workflow, id, createdMs, schedule, className, stepLimit, params: log.params() };
    runWorkerEvent<boolean>(worker, RUN_EVENT, start, this.hostFor(session, log)).then(
      (hasClass) => !hasClass && this.#session === session && this.#awaitCode(codeMissingSinceMs),
      (cause: unknown) => session.lose(cause),
    );
    return session.closed;
  }

  /** In a rolling deploy, the Worker or its class may come to this node later. The longer it takes, the rarer the looks. */
  #awaitCode(missingSinceMs: number | undefined): void {
    const { record } = this.#log!;
    const sinceMs = (record.codeMissingSinceMs = missingSinceMs ?? now());
    if (missingSinceMs === undefined) print(LogLevel.Warn, `The instance "${record.id}" waits for a Worker that has the Workflow "${record.workflow}".`);
    const { firstMs, longestMs } = MISSING_CODE_RETRY;
    this.#owner.sleepUntil(now() + Math.min(Math.max((now() - sinceMs) / 4, firstMs), longestMs));
  }

  #enqueue(): void {
    const { record } = this.#log!;
    if (findWorkflow(record.workflow)?.concurrency) record.status = "queued";
    else this.#markRunning();
    record.asleep = undefined;
    this.#stop(now());
  }

  #markRunning(): void {
    this.#log!.record.status = "running";
    this.#log!.append("workflow_running");
  }

  #pauseNow(): void {
    const log = this.#log!;
    Object.assign(log.record, { status: "paused", pausedSinceMs: now(), asleep: undefined });
    log.append("workflow_paused");
    this.#stop(undefined);
  }

  #stepsToUndo(): Step[] {
    return this.#log!.steps().filter((step) => step.rollbackConfig).sort((a, b) => a.id - b.id);
  }

  #unwind(ending: Ending, trigger: Fault): void {
    const [log, toUndo] = [this.#log!, this.#stepsToUndo()];
    if (toUndo.length === 0) return this.#end(ending);
    Object.assign(log.record, { status: "rollingBack", ending: { ...ending, trigger }, pausedSinceMs: undefined });
    log.append("rollback_started");
    log.save();
    if (this.#session) this.#session.beginRollback(toUndo);
    else this.#storage.setAlarm(now());
  }

  #end({ status, error }: Ending): void {
    const log = this.#log!;
    const which = status === "errored" ? "errorRetention" : "successRetention";
    const retention = log.record[which] ?? findWorkflow(log.record.workflow)?.[which] ?? DEFAULT_RETENTION;
    const expiresMs = now() + Math.min(Math.max(durationMs(retention), 0), durationMs("100 years"));
    Object.assign(log.record, { status, error, expiresMs, ending: undefined, asleep: undefined });
    log.append(status === "complete" ? "workflow_completed" : `workflow_${status}`, undefined, error && { error: plain(error) });
    this.#stop(expiresMs);
  }

  /** Ends any run, gives up the place in the queue, and saves the record. */
  #stop(wakeMs: number | undefined): void {
    const log = this.#log!;
    this.#session?.close();
    this.#session = undefined;
    if (log.record.slot) sendDurably("WorkflowQueue", log.record.workflow, "leave", [log.record.slot.ticket]);
    log.record.slot = undefined;
    log.save();
    if (wakeMs === undefined) this.#storage.deleteAlarm();
    else this.#storage.setAlarm(Math.ceil(wakeMs));
  }
}
