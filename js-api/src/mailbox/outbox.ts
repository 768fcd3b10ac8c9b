// The sending side. Each receiver has a lane, with one batch under way at a time, and no lane waits for another.
import { describeThrown } from "../core/failure.ts";
import { type Message, outgoing } from "../core/port.ts";
import { FailureFlag, Kind } from "../core/protocol.ts";
import { Operation } from "../rpc/wire.ts";
import { deserializeFromStorage, serializeForStorage } from "../serialization/index.ts";
import type { StorageHandle } from "../storage/handle.ts";
import { now } from "../web/clock.ts";
import type { Mailbox } from "./mailbox.ts";
import { hasTables, prepareRowDueAt, query, rowsOf } from "./tables.ts";
import { backoffMs, DAY_MS, DEAD_LETTERS, NOT_A_TARGET, policyOf, routeToTarget, type Target, type Task, type TaskCells, taskOf, UNTIL_DELIVERED } from "./task.ts";
import { runOrReset } from "./turns.ts";
import { type Batch, MAX_AGE_DAYS, type Receipt } from "./wire.ts";

const MAX_BATCH_MESSAGES = 256;
/** The message that passes this is a batch's last. */
const BATCH_BYTES = 256 * 1024;
const MAX_BUSY_LANES = 1000;
const MAX_BUSY_BYTES = 64 * 1024 * 1024;
const LANES_PER_TURN = 64;
const AFTER_SETBACK = { delayMs: 25, maxDelayMs: 1000 };
const TOO_OLD = `Error: It was not delivered within ${MAX_AGE_DAYS} days.`;

interface Lane {
  readonly target: Target;
  readonly failures: number;
  readonly setbacks: number;
}

interface Queued {
  readonly seq: number;
  readonly sentMs: number;
  readonly task: Task;
}

/** Whether the way failed, not the receiver. One that passes a limit is reset as well as overloaded. */
function isTransient({ kind, code }: Message): boolean {
  if (kind !== Kind.Throw || code & FailureFlag.Retryable) return true;
  return (code & (FailureFlag.Overloaded | FailureFlag.ObjectReset)) === FailureFlag.Overloaded;
}

export class Outbox {
  readonly #mailbox: Mailbox;
  readonly #storage: StorageHandle;
  readonly #busy = new Set<string>();
  #busyBytes = 0;
  readonly #lastInheritedSeq: number;
  readonly #sender: string;

  constructor(mailbox: Mailbox, sender: string) {
    this.#sender = sender;
    this.#mailbox = mailbox;
    const storage = (this.#storage = mailbox.storage);
    this.#lastInheritedSeq = hasTables(storage) ? (query(storage, "SELECT last_seq FROM _cf_MAILBOX_self")[0] as number) : 0;
  }

  /** Every other way in leads through here, and its target may have passed through built-ins that Workers code has patched. */
  add({ address, name }: Target, task: Task): void {
    if (typeof address !== "string" || address === DEAD_LETTERS) throw new TypeError(NOT_A_TARGET);
    this.#add(address, name, task);
  }

  addDeadLetter(task: Task): void {
    this.#add(DEAD_LETTERS, "index", task);
  }

  holdsAnyFor({ address }: Target): boolean {
    return hasTables(this.#storage) && query(this.#storage, "SELECT 1 FROM _cf_MAILBOX_outbox WHERE target = ? LIMIT 1", address).length > 0;
  }

  #add(address: string, name: string | null, { id, method, idempotencyKey, retry, args }: Task): void {
    const storage = this.#storage;
    const nowMs = now();
    prepareRowDueAt(storage, nowMs);
    // A stub that was made from an id does not know the object's name.
    const open = "INSERT INTO _cf_MAILBOX_lanes VALUES (?1, ?2, ?3, 0, 0) ON CONFLICT DO UPDATE SET name = ?2 WHERE name IS NULL";
    query(storage, open, address, name, nowMs);
    query(storage, "UPDATE _cf_MAILBOX_self SET last_seq = last_seq + 1");
    const insert = "INSERT INTO _cf_MAILBOX_outbox VALUES ((SELECT last_seq FROM _cf_MAILBOX_self), ?, ?, ?, ?, ?, ?, ?)";
    query(storage, insert, address, nowMs, id, method, idempotencyKey, retry, args);
  }

  /** Returns whether more lanes could start at once. */
  startDue(nowMs: number): boolean {
    const select = "SELECT target, name, failures, setbacks FROM _cf_MAILBOX_lanes WHERE due_ms <= ? ORDER BY due_ms LIMIT ? + 0";
    const limit = this.#busy.size + LANES_PER_TURN;
    const due = rowsOf<[string, string | null, number, number]>(4, query(this.#storage, select, nowMs, limit));
    for (const [address, name, failures, setbacks] of due) {
      if (this.#busy.size >= MAX_BUSY_LANES || this.#busyBytes >= MAX_BUSY_BYTES) return false;
      if (!this.#busy.has(address)) this.#start({ target: { address, name }, failures, setbacks });
    }
    return due.length === limit;
  }

  /** After trouble the first message goes alone, so that a failure of the call is known to be its own. */
  #nextBatch({ target, failures, setbacks }: Lane): Queued[] {
    const storage = this.#storage;
    const limit = failures + setbacks > 0 ? 1 : MAX_BATCH_MESSAGES;
    const sizes = query(storage, "SELECT length(args) FROM _cf_MAILBOX_outbox WHERE target = ? ORDER BY seq LIMIT ? + 0", target.address, limit);
    let count = 0;
    for (let bytes = 0; count < sizes.length && bytes < BATCH_BYTES; count++) bytes += sizes[count] as number;
    const select =
      "SELECT seq, sent_ms, id, method, idempotency_key, retry, args FROM _cf_MAILBOX_outbox WHERE target = ? ORDER BY seq LIMIT ? + 0";
    const rows = rowsOf<[number, number, ...TaskCells]>(7, query(storage, select, target.address, count));
    return rows.map(([seq, sentMs, ...cells]) => ({ seq, sentMs, task: taskOf(cells) }));
  }

  #start(lane: Lane): void {
    const queued = this.#nextBatch(lane);
    // Unlike the rows themselves, the answer of `holdsAnyFor` cannot be made up.
    if (queued.length === 0 || !this.holdsAnyFor(lane.target)) return this.#advance(lane, 0);
    const [first] = queued;
    if (now() - first.sentMs > MAX_AGE_DAYS * DAY_MS && policyOf(first.task).attempts !== UNTIL_DELIVERED) {
      return this.#giveUp(lane, first, lane.failures, TOO_OLD);
    }
    const envelopes = queued.map(({ seq, task: { id, method, idempotencyKey, args } }) => {
      const attempt = seq === first.seq ? lane.failures + 1 : 1;
      return { seq, id, method, idempotencyKey, args, attempt, isLeftOver: seq <= this.#lastInheritedSeq };
    });
    const origin = query(this.#storage, "SELECT origin FROM _cf_MAILBOX_self")[0] as string;
    const body = serializeForStorage({ origin, envelopes } satisfies Batch);
    const bytes = body.length;
    const settle = (reply: Message): void => {
      this.#busy.delete(lane.target.address);
      this.#busyBytes -= bytes;
      this.#settle(lane, queued, reply);
    };
    const { context } = this.#storage;
    try {
      const call = outgoing(Kind.Call, Operation.Deliver, this.#sender, body);
      routeToTarget(lane.target).call(call, (reply) => void runOrReset(context, () => settle(reply)));
    } catch (error) {
      return this.#fail(lane, first, lane.failures + 1, describeThrown(error));
    }
    this.#busy.add(lane.target.address);
    this.#busyBytes += bytes;
  }

  #settle(lane: Lane, queued: readonly Queued[], reply: Message): void {
    if (reply.kind !== Kind.Return) {
      if (queued.length === 1 && !isTransient(reply)) return this.#fail(lane, queued[0], lane.failures + 1, reply.head);
      const setbacks = lane.setbacks + 1;
      return this.#postpone(lane.target, backoffMs(AFTER_SETBACK, setbacks), lane.failures, setbacks);
    }
    const { doneSeq, error, isHopeless } = deserializeFromStorage(reply.body as Uint8Array) as Receipt;
    this.#advance(lane, doneSeq);
    if (error === undefined) return;
    const failed = queued.find(({ seq }) => seq > doneSeq)!;
    const failures = failed === queued[0] ? lane.failures + 1 : 1;
    if (isHopeless) this.#giveUp(lane, failed, failures, error);
    else this.#fail(lane, failed, failures, error);
  }

  #fail(lane: Lane, failed: Queued, failures: number, error: string): void {
    const policy = policyOf(failed.task);
    if (failures < policy.attempts) this.#postpone(lane.target, backoffMs(policy, failures), failures, 0);
    else this.#giveUp(lane, failed, failures, error);
  }

  #giveUp(lane: Lane, { seq, task }: Queued, attempts: number, error: string): void {
    this.#advance(lane, seq);
    this.#mailbox.bury({ kind: "send", key: task.id, target: lane.target, task }, attempts, error);
  }

  #advance({ target }: Lane, doneSeq: number): void {
    const storage = this.#storage;
    query(storage, "DELETE FROM _cf_MAILBOX_outbox WHERE target = ? AND seq <= ?", target.address, doneSeq);
    if (this.holdsAnyFor(target)) return this.#postpone(target, 0, 0, 0);
    query(storage, "DELETE FROM _cf_MAILBOX_lanes WHERE target = ?", target.address);
    this.#mailbox.pumpSoon();
  }

  #postpone({ address }: Target, delayMs: number, failures: number, setbacks: number): void {
    const update = "UPDATE _cf_MAILBOX_lanes SET due_ms = ?, failures = ?, setbacks = ? WHERE target = ?";
    query(this.#storage, update, now() + delayMs, failures, setbacks, address);
    this.#mailbox.pumpSoon();
  }
}
