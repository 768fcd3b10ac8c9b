// The built-in class `Queue`: one object for each queue's name, which keeps its messages and runs its consumer.
//
// While it has any message its alarm is set, so a crash or a failover leaves none waiting.
import { declaredWorkers, type QueueConsumer } from "../builtin-classes/declarations.ts";
import { currentContext } from "../core/context.ts";
import { describeThrown } from "../core/failure.ts";
import { log, LogLevel } from "../core/log.ts";
import { declareOps } from "../core/ops.ts";
import { builtinTarget, DAY_MS, newTask } from "../mailbox/task.ts";
import { runOrReset } from "../mailbox/turns.ts";
import { currentMailbox, DurableObject } from "../objects/instance.ts";
import { concatBytes, copyBytes } from "../web/bytes.ts";
import { now } from "../web/clock.ts";
import { runWorkerEventWithBytes } from "../worker/events.ts";
import { DEFAULT_ENTRYPOINT, HANDLER_TIME_LIMIT_MS } from "../worker/outcome.ts";
import { settings } from "../worker/settings.ts";
import { type Description, type Preview, PREVIEWED_MESSAGES, previewOf, sourcesOf } from "./builtin/description.ts";
import { Messages, sizeOf, type Storage } from "./builtin/messages.ts";
import type { Stored } from "./builtin/rows.ts";
import { FAILED, settlementOf } from "./builtin/settlement.ts";
import type { Backlog, BatchResult, DeliveredLabel, Sent, SentLabel } from "./wire.ts";
import { CONTENT_TYPES, MAX_BATCH_MESSAGES, MAX_DELAY_SECONDS, MAX_MESSAGE_BYTES, unpack, WHILE_FULL } from "./wire.ts";

const ops = declareOps<{ op_object_max_bytes(): number }>();

/** Of an object's size. The rest is room for settling batches, since a write that finds none resets the object. */
const FULL_SHARE = 0.9;
/** More than a message adds to the tables, apart from its body. */
const MAX_OVERHEAD_BYTES = 32 * 1024;
/** How often the alarm rings while batches run. A backlog that lasts this long gets twice as many at once. */
const TICK_MS = 1000;
/** A node that is stopping or giving the object away rings no alarms. That is how it comes to start no more batches. */
const PERMIT_MS = 2 * TICK_MS;
/** In a rolling deploy, the object may come to a node that has its consumer without being told. */
const CONSUMER_SEARCH_MS = 60_000;
const RETENTION_DAYS = 14;
const EXPIRIES_PER_TURN = 5000;
const MAX_RUNNING_BYTES = 64_000_000;

interface Consumer extends QueueConsumer {
  readonly worker: string;
  readonly logsBatches: boolean;
}

interface Running {
  readonly consumer: Consumer;
  readonly batch: readonly Stored[];
  readonly bytes: number;
  readonly startedMs: number;
}

function isWellFormed([contentType, body, delaySeconds, id, sentMs = 0]: Sent): boolean {
  const isBody = CONTENT_TYPES.includes(contentType) && body instanceof Uint8Array && body.length <= MAX_MESSAGE_BYTES;
  const isDelay = Number.isInteger(delaySeconds) && delaySeconds >= 0 && delaySeconds <= MAX_DELAY_SECONDS;
  const isId = id === undefined || (typeof id === "string" && /^[0-9a-f]{32}$/.test(id));
  return isBody && isDelay && isId && Number.isSafeInteger(sentMs);
}

/** It arrives with no attempts counted. */
function move({ id, sentMs, contentType, body }: Stored, queue: string): void {
  const moved: Sent = [contentType, copyBytes(body), 0, id, sentMs];
  currentMailbox().send(builtinTarget("Queue", queue), newTask("accept", [[moved]], WHILE_FULL));
}

export class Queue extends DurableObject {
  static readonly durableMethods = ["accept", "acceptPacked"];
  readonly #state = this.ctx as { readonly id: { readonly name: string }; readonly storage: Storage };
  readonly #name = this.#state.id.name;
  readonly #messages = new Messages(this.#state.storage);
  readonly #running = new Set<Running>();
  #runningBytes = 0;
  #concurrency = 1;
  /** Since when a batch has been ready that has to wait for another. */
  #crowdedSinceMs = Infinity;
  #permittedUntilMs = 0;
  #alarmMs = Infinity;
  /** No less than the database's size, which is slow to ask for. */
  #sizeBoundBytes = Infinity;

  /** Gives the backlog before these messages. */
  accept(messages: readonly Sent[], sentMs = now()): Backlog {
    if (messages.length > MAX_BATCH_MESSAGES || !messages.every(isWellFormed) || !Number.isSafeInteger(sentMs)) {
      throw new TypeError("The queue was sent a malformed message.");
    }
    const before = this.backlog();
    this.#claimRoom(messages);
    this.#messages.add(messages, sentMs);
    this.#carryOn();
    return before;
  }

  /** For an object's mailbox. */
  acceptPacked(labels: readonly SentLabel[], bodies: Uint8Array, sentMs: number): Backlog {
    const messages = unpack(labels, bodies, ([, contentType, delaySeconds], body): Sent => [contentType, body, delaySeconds]);
    return this.accept(messages, sentMs);
  }

  /** For `callWithBytes`. */
  acceptBytes(labels: readonly SentLabel[], bodies: Uint8Array): string {
    return JSON.stringify(this.acceptPacked(labels, bodies, now()));
  }

  backlog(): Backlog {
    this.#messages.advanceTo(now());
    return this.#messages.backlog();
  }

  // The next three are for the inspector.

  describe(): Description {
    const [ready, bytes, oldestMs] = this.backlog();
    const [running, delayed] = [this.#messages.takenCount, this.#messages.countDelayed()];
    return { ready, bytes, oldestMs, running, delayed, consumer: this.#findConsumer() ?? null, sources: sourcesOf(this.#name) };
  }

  peek(): Preview[] {
    return this.#messages.peek(PREVIEWED_MESSAGES).map(previewOf);
  }

  /** Moves the first ready messages, up to `limit` and a batch, to a queue whose dead letters this one keeps. */
  sendBack({ to, limit }: { to: string; limit: number }): number {
    if (!sourcesOf(this.#name).includes(to)) throw new Error(`"${this.#name}" is not the dead letter queue of "${to}".`);
    let count = 0;
    this.#carryOn(() => {
      const batch = this.#messages.take(Math.min(limit | 0, MAX_BATCH_MESSAGES));
      this.#messages.settle(batch, []);
      for (const message of batch) move(message, to);
      count = batch.length;
    });
    return count;
  }

  deployed(): void {
    this.#carryOn();
  }

  alarm(): void {
    this.#alarmMs = Infinity;
    this.#permittedUntilMs = now() + PERMIT_MS;
    this.#carryOn(() => {
      for (const running of this.#running) {
        if (now() - running.startedMs < HANDLER_TIME_LIMIT_MS) break;
        log(LogLevel.Error, `A batch of the queue "${this.#name}" has run for 15 minutes, and counts as failed.`);
        this.#settle(running, FAILED);
      }
    });
  }

  #claimRoom(messages: readonly Sent[]): void {
    const bytes = messages.reduce((sum, [, body]) => sum + body.length, 0);
    const maxBytes = FULL_SHARE * ops.op_object_max_bytes();
    if (this.#sizeBoundBytes + bytes > maxBytes) this.#sizeBoundBytes = this.#state.storage.sql.databaseSize;
    if (this.#sizeBoundBytes + bytes > maxBytes) throw new Error(`Storage Limit Exceeded: the queue "${this.#name}" is full.`);
    this.#sizeBoundBytes += bytes + messages.length * MAX_OVERHEAD_BYTES;
  }

  /** If this fails halfway, memory no longer matches the tables. A new instance starts from those. */
  #carryOn(first?: () => void): void {
    void runOrReset(currentContext(), () => {
      const nowMs = now();
      this.#messages.advanceTo(nowMs);
      first?.();
      const consumer = this.#findConsumer();
      const wakeMs = consumer === undefined ? this.#keep(nowMs) : this.#deliver(consumer, nowMs);
      const alarmMs = Math.min(wakeMs, this.#messages.nextDueMs, this.#running.size > 0 ? nowMs + TICK_MS : Infinity);
      if (alarmMs < this.#alarmMs) return this.#state.storage.setAlarm((this.#alarmMs = alarmMs));
    });
  }

  #findConsumer(): Consumer | undefined {
    for (const { name, triggers } of declaredWorkers()) {
      const consumer = triggers.queue_consumers.find(({ queue }) => queue === this.#name);
      if (consumer !== undefined) return { ...consumer, worker: name, logsBatches: triggers.development };
    }
    return undefined;
  }

  /** For a queue with no consumer. Returns when to look again. */
  #keep(nowMs: number): number {
    const oldestKeptMs = nowMs - RETENTION_DAYS * DAY_MS;
    if (this.#messages.readySinceMs() < oldestKeptMs) {
      const count = this.#messages.expire(oldestKeptMs, EXPIRIES_PER_TURN);
      log(LogLevel.Error, `The queue "${this.#name}" has no consumer. Messages dropped after ${RETENTION_DAYS} days: ${count}.`);
      return nowMs;
    }
    if (this.#messages.readyCount === 0) return Infinity;
    // No consumer comes later in a test host, whose clock would have to stop for each search.
    return settings.isTesting ? this.#messages.readySinceMs() + RETENTION_DAYS * DAY_MS + 1 : nowMs + CONSUMER_SEARCH_MS;
  }

  /** Starts the batches that are ready. Returns when the next one will be. */
  #deliver(consumer: Consumer, nowMs: number): number {
    const messages = this.#messages;
    if (nowMs - this.#crowdedSinceMs >= TICK_MS) {
      this.#concurrency = Math.min(this.#concurrency * 2, consumer.max_concurrency);
      this.#crowdedSinceMs = Infinity;
    }
    for (;;) {
      const readyMs = messages.readyCount >= consumer.max_batch_size ? nowMs : messages.readySinceMs() + consumer.max_batch_timeout_ms;
      if (readyMs > nowMs) {
        this.#crowdedSinceMs = Infinity;
        if (this.#running.size === 0) this.#concurrency = 1;
        return readyMs;
      }
      if (nowMs > this.#permittedUntilMs) return nowMs;
      if (this.#running.size >= Math.min(this.#concurrency, consumer.max_concurrency) || this.#runningBytes >= MAX_RUNNING_BYTES) {
        this.#crowdedSinceMs = Math.min(this.#crowdedSinceMs, nowMs);
        return this.#crowdedSinceMs + TICK_MS;
      }
      this.#start(consumer, messages.take(consumer.max_batch_size));
    }
  }

  #start(consumer: Consumer, batch: readonly Stored[]): void {
    const running = { consumer, batch, bytes: sizeOf(batch), startedMs: now() };
    this.#running.add(running);
    this.#runningBytes += running.bytes;
    const labels = batch.map(({ id, sentMs, failures, contentType, body }): DeliveredLabel => [body.length, contentType, id, sentMs, failures + 1]);
    const bodies = concatBytes(batch.map(({ body }) => body));
    const finish = (result: BatchResult): void => this.#carryOn(() => this.#settle(running, result));
    const result = runWorkerEventWithBytes<BatchResult>(consumer.worker, "queue", [DEFAULT_ENTRYPOINT, this.#name, this.#messages.backlog(), labels], bodies);
    result.then(finish, (error: unknown) => {
      log(LogLevel.Error, `A batch of the queue "${this.#name}" was cut short. ${describeThrown(error)}`);
      finish(FAILED);
    });
  }

  #settle(running: Running, result: BatchResult): void {
    if (!this.#running.delete(running)) return;
    const { consumer, batch, bytes, startedMs } = running;
    this.#runningBytes -= bytes;
    const { retries, spent } = settlementOf(batch, result, consumer);
    this.#messages.settle(batch, retries);
    this.#sizeBoundBytes += (retries.length + spent.length) * (MAX_MESSAGE_BYTES + MAX_OVERHEAD_BYTES);
    if (spent.length > 0) this.#giveUp(spent, consumer.dead_letter_queue);
    const acked = batch.length - retries.length - spent.length;
    if (consumer.logsBatches) log(LogLevel.Info, `QUEUE ${this.#name} ${acked}/${batch.length} (${now() - startedMs}ms)`);
  }

  #giveUp(spent: readonly Stored[], deadLetterQueue: string | null): void {
    for (const message of spent) {
      const { id, failures } = message;
      const which = `message "${id}" on queue "${this.#name}"`;
      const when = `after ${failures + 1} failed attempt${failures === 0 ? "" : "s"}`;
      if (deadLetterQueue === null) {
        log(LogLevel.Error, `Dropped ${which} ${when}. Set dead_letter_queue to keep such messages.`);
        continue;
      }
      log(LogLevel.Warn, `Moving ${which} to dead letter queue "${deadLetterQueue}" ${when}.`);
      move(message, deadLetterQueue);
    }
  }
}
