// What waits for a time: reminders, effects and delayed sends. They start in order of time, and run side by side.
import type { StorageHandle } from "../storage/handle.ts";
import { nextTurn } from "../storage/transaction.ts";
import { now } from "../web/clock.ts";
import { MAX_UNFINISHED_STARTS, NEVER_FINISHES } from "./handlers.ts";
import type { Entry, Mailbox } from "./mailbox.ts";
import { hasTables, prepareRowDueAt, query, rowsOf } from "./tables.ts";
import { backoffMs, policyOf, type TaskCells, type TaskKind, taskOf } from "./task.ts";
import { newEvent, runOrReset } from "./turns.ts";

/** Of each kind. */
const MAX_RUNNING = 1000;
const STARTS_PER_TURN = 64;

interface Job extends Entry {
  readonly failures: number;
  readonly starts: number;
}

export type ReminderCells = [key: string, atMs: number, method: string, args: ArrayBuffer];

export class Jobs {
  readonly #mailbox: Mailbox;
  readonly #storage: StorageHandle;
  /** By key, so that a reminder never runs beside the one that it replaced. */
  readonly #running = { reminder: new Set<string>(), effect: new Set<string>() };

  constructor(mailbox: Mailbox) {
    this.#mailbox = mailbox;
    this.#storage = mailbox.storage;
  }

  /** Replaces the one of the same kind and key. */
  set({ kind, key, target, task: { id, method, idempotencyKey, retry, args } }: Entry, atMs: number): void {
    // A wake time of 0 stands for none.
    const dueMs = Math.max(atMs, 1);
    prepareRowDueAt(this.#storage, dueMs);
    const insert = "INSERT OR REPLACE INTO _cf_MAILBOX_jobs VALUES (?, ?, ?, ?, 0, 0, ?, ?, ?, ?, ?, ?, ?)";
    const [address, name] = [target?.address ?? null, target?.name ?? null];
    query(this.#storage, insert, kind, key, atMs, dueMs, address, name, id, method, idempotencyKey, retry, args);
  }

  /** Returns whether there was one. */
  remove(kind: TaskKind, key: string): boolean {
    const remove = "DELETE FROM _cf_MAILBOX_jobs WHERE kind = ? AND key = ? RETURNING 1";
    return hasTables(this.#storage) && query(this.#storage, remove, kind, key).length > 0;
  }

  removeReminders(): void {
    query(this.#storage, "DELETE FROM _cf_MAILBOX_jobs WHERE kind = 'reminder'");
  }

  reminder(key: string): ReminderCells | undefined {
    if (!hasTables(this.#storage)) return undefined;
    const select = "SELECT key, at_ms, method, args FROM _cf_MAILBOX_jobs WHERE kind = 'reminder' AND key = ?";
    return rowsOf<ReminderCells>(4, query(this.#storage, select, key))[0];
  }

  reminders(prefix: string, after: string | undefined, limit: number): ReminderCells[] {
    if (!hasTables(this.#storage)) return [];
    // UTF-8 has no byte 0xff, and a zero is the least that can follow a key.
    const select =
      "SELECT key, at_ms, method, args FROM _cf_MAILBOX_jobs WHERE kind = 'reminder' " +
      "AND key >= max(?1, ?2) AND key < ?1 || CAST(x'ff' AS TEXT) ORDER BY key LIMIT ?3 + 0";
    return rowsOf<ReminderCells>(4, query(this.#storage, select, prefix, after === undefined ? "" : `${after}\0`, limit));
  }

  /** Returns whether more could start at once. */
  startDue(nowMs: number): boolean {
    const sends = this.#dueKeys("send", nowMs, STARTS_PER_TURN);
    for (const key of sends) {
      const { target, task } = this.#find("send", key, nowMs)!;
      this.remove("send", key);
      this.#mailbox.outbox.add(target!, task);
    }
    const hasMore = [this.#startDue("reminder", nowMs), this.#startDue("effect", nowMs)];
    return sends.length === STARTS_PER_TURN || hasMore.includes(true);
  }

  #startDue(kind: "reminder" | "effect", nowMs: number): boolean {
    const running = this.#running[kind];
    const limit = running.size + STARTS_PER_TURN;
    const keys = this.#dueKeys(kind, nowMs, limit);
    for (const key of keys) {
      if (running.size >= MAX_RUNNING) return false;
      if (running.has(key)) continue;
      running.add(key);
      void runOrReset(this.#storage.context, async () => {
        await this.#runIfDue(kind, key);
        running.delete(key);
        this.#mailbox.pumpSoon();
      });
    }
    return keys.length === limit;
  }

  #dueKeys(kind: TaskKind, nowMs: number, limit: number): string[] {
    const select = "SELECT key FROM _cf_MAILBOX_jobs WHERE kind = ? AND due_ms <= ? ORDER BY due_ms, rowid LIMIT ? + 0";
    return query(this.#storage, select, kind, nowMs, limit) as string[];
  }

  #find(kind: TaskKind, key: string, dueByMs: number): Job | undefined {
    if (!hasTables(this.#storage)) return undefined;
    const select =
      "SELECT failures, starts, target, name, id, method, idempotency_key, retry, args FROM _cf_MAILBOX_jobs " +
      "WHERE kind = ? AND key = ? AND due_ms <= ?";
    const row = query(this.#storage, select, kind, key, dueByMs);
    if (row.length === 0) return undefined;
    const [failures, starts, address, name, ...cells] = row as [number, number, string | null, string | null, ...TaskCells];
    return { kind, key, failures, starts, target: address === null ? null : { address, name }, task: taskOf(cells) };
  }

  async #runIfDue(kind: TaskKind, key: string): Promise<void> {
    await newEvent(this.#storage.context);
    const job = this.#find(kind, key, now());
    if (job === undefined) return;
    if (job.starts >= MAX_UNFINISHED_STARTS) return this.#giveUp(job, job.failures + job.starts, NEVER_FINISHES);
    await this.#mailbox.handlers.admit(job.starts, () => this.#run(job));
  }

  async #run(job: Job): Promise<void> {
    const storage = this.#storage;
    const { kind, key } = job;
    if (!this.#stillHolds(job)) return;
    query(storage, "UPDATE _cf_MAILBOX_jobs SET starts = starts + 1 WHERE kind = ? AND key = ?", kind, key);
    await nextTurn();
    const attempt = job.failures + 1;
    const error = await this.#mailbox.handlers.run(kind, job.task, attempt);
    if (!this.#stillHolds(job)) return;
    if (error === undefined) return void this.remove(kind, key);
    const policy = policyOf(job.task);
    if (attempt >= policy.attempts) return this.#giveUp(job, attempt, error);
    const postpone = "UPDATE _cf_MAILBOX_jobs SET due_ms = ?, failures = ?, starts = 0 WHERE kind = ? AND key = ?";
    query(storage, postpone, now() + backoffMs(policy, attempt), attempt, kind, key);
  }

  /** False once it has been cancelled or replaced. */
  #stillHolds({ kind, key, task }: Job): boolean {
    const select = "SELECT 1 FROM _cf_MAILBOX_jobs WHERE kind = ? AND key = ? AND id = ?";
    return hasTables(this.#storage) && query(this.#storage, select, kind, key, task.id).length > 0;
  }

  #giveUp({ kind, key, target, task }: Job, attempts: number, error: string): void {
    this.remove(kind, key);
    this.#mailbox.bury({ kind, key, target, task }, attempts, error);
  }
}
