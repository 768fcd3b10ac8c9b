// One queue's stored messages, in the order in which they come due.
//
// Handing a message out writes nothing. So a new instance hands out again all that was not settled, at no cost in attempts.
import { fillRandom } from "../../crypto/random.ts";
import type { Backlog, Sent } from "../wire.ts";
import { Front } from "./front.ts";
import { ID_DIGITS, type Position, Rows, type Sql, type Stored, type Totals, type Unstored } from "./rows.ts";

export interface Storage {
  readonly sql: Sql;
  transactionSync<Result>(work: () => Result): Result;
  setAlarm(timeMs: number): Promise<void>;
}

/** Bounds the memory that expiring takes. */
const EXPIRIES_AT_ONCE = 100;

export function sizeOf(messages: readonly Unstored[]): number {
  return messages.reduce((sum, { body }) => sum + body.length, 0);
}

export class Messages {
  readonly #storage: Storage;
  readonly #rows: Rows;
  readonly #front = new Front();
  #totals: Totals;
  #nextDueMs: number;
  /** The messages up to this one are with the consumer. */
  #cursor: Position = { dueMs: -1, seq: 0 };
  readonly #taken = { count: 0, bytes: 0 };

  constructor(storage: Storage) {
    this.#storage = storage;
    this.#rows = storage.transactionSync(() => new Rows(storage.sql));
    this.#totals = this.#rows.totals();
    this.#nextDueMs = this.#rows.firstDueAfter(this.#totals.untilMs);
  }

  /** How many are due and not with the consumer. */
  get readyCount(): number {
    return this.#totals.count - this.#taken.count;
  }

  /** When the next delayed message comes due. */
  get nextDueMs(): number {
    return this.#nextDueMs;
  }

  /** Comes first in each event. Its time never goes back, even if the clock does. */
  advanceTo(nowMs: number): void {
    const totals = this.#totals;
    if (nowMs <= totals.untilMs) return;
    const anyCameDue = nowMs >= this.#nextDueMs;
    const [count, bytes] = anyCameDue ? this.#rows.dueBetween(totals.untilMs, nowMs) : [0, 0];
    if (anyCameDue) this.#nextDueMs = this.#rows.firstDueAfter(nowMs);
    this.#totals = { lastSeq: totals.lastSeq, untilMs: nowMs, count: totals.count + count, bytes: totals.bytes + bytes };
  }

  backlog(): Backlog {
    return [this.readyCount, this.#totals.bytes - this.#taken.bytes, this.#first(1)?.sentMs ?? 0];
  }

  /** Since when the first ready message has been due. */
  readySinceMs(): number {
    return this.#first(1)?.dueMs ?? Infinity;
  }

  get takenCount(): number {
    return this.#taken.count;
  }

  countDelayed(): number {
    return this.#rows.dueBetween(this.#totals.untilMs, Number.MAX_SAFE_INTEGER)[0];
  }

  /** The next ones that are not with the consumer, delayed ones too. It takes none. */
  peek(limit: number): Stored[] {
    return this.#rows.after(this.#cursor, Number.MAX_SAFE_INTEGER, limit).slice(0, limit);
  }

  add(sent: readonly Sent[], sentMs: number): void {
    const { lastSeq, untilMs } = this.#totals;
    const newIds = fillRandom(new Uint8Array((sent.length * ID_DIGITS) / 2)).toHex();
    const added = sent.map(([contentType, body, delaySeconds, movedId, firstSentMs = sentMs], i): Unstored => {
      const id = movedId ?? newIds.slice(i * ID_DIGITS, (i + 1) * ID_DIGITS);
      return { seq: lastSeq + 1 + i, dueMs: untilMs + delaySeconds * 1000, id, sentMs: firstSentMs, failures: 0, contentType, body };
    });
    this.#change([], added);
  }

  take(limit: number, dueByMs = Infinity): Stored[] {
    const batch: Stored[] = [];
    while (batch.length < limit && this.#first(limit - batch.length) !== undefined) {
      const taken = this.#front.take(limit - batch.length, dueByMs);
      if (taken.length === 0) break;
      const { dueMs, seq } = taken.at(-1)!;
      this.#cursor = { dueMs, seq };
      this.#taken.count += taken.length;
      this.#taken.bytes += sizeOf(taken);
      batch.push(...taken);
    }
    return batch;
  }

  /** Removes a batch. Its `retries`, each with a delay in seconds, go to the end of the line. */
  settle(batch: readonly Stored[], retries: readonly (readonly [Stored, number])[]): void {
    const { lastSeq, untilMs } = this.#totals;
    const added = retries.map(([{ id, sentMs, failures, contentType, body }, delaySeconds], i): Unstored => {
      return { seq: lastSeq + 1 + i, dueMs: untilMs + delaySeconds * 1000, id, sentMs, failures: failures + 1, contentType, body };
    });
    this.#change(batch, added);
  }

  /** Removes up to about `limit` ready messages that were due before `timeMs`, and returns how many. */
  expire(timeMs: number, limit: number): number {
    let count = 0;
    while (count < limit && this.readySinceMs() < timeMs) {
      const batch = this.take(EXPIRIES_AT_ONCE, timeMs);
      this.#change(batch, []);
      count += batch.length;
    }
    return count;
  }

  /** `removed` have been taken. Memory changes only once the tables have. */
  #change(removed: readonly Stored[], added: readonly Unstored[]): void {
    const { lastSeq, untilMs, count, bytes } = this.#totals;
    const [due, removedBytes] = [added.filter(({ dueMs }) => dueMs === untilMs), sizeOf(removed)];
    const totals = { lastSeq: lastSeq + added.length, untilMs, count: count + due.length - removed.length, bytes: bytes + sizeOf(due) - removedBytes };
    const stored = this.#storage.transactionSync(() => {
      if (removed.length > 0) this.#rows.remove(removed);
      this.#rows.saveTotals(totals);
      return this.#rows.insert(added);
    });
    const isNext = this.#front.length === this.readyCount && due.length === added.length;
    if (isNext && this.#front.hasRoom) this.#front.append(stored);
    for (const { dueMs } of added) if (dueMs > untilMs) this.#nextDueMs = Math.min(this.#nextDueMs, dueMs);
    this.#totals = totals;
    this.#taken.count -= removed.length;
    this.#taken.bytes -= removedBytes;
  }

  /** If it has to read the tables, it reads ahead for `wanted` messages. */
  #first(wanted: number): Stored | undefined {
    if (this.#front.length === 0 && this.readyCount > 0) this.#front.append(this.#rows.after(this.#cursor, this.#totals.untilMs, wanted));
    return this.#front.first;
  }
}
