// A batch that a test gives to a `queue` handler. Unlike a real one, it holds values and not their bytes, ignores delays,
// and warns through `console`.
import { assertInternal, defineReadonly, fieldError, INTERNAL } from "../../core/conversions.ts";
import { lateCallWarning } from "../../queues/batch.ts";
import { metricsOf, NO_BACKLOG } from "../../queues/wire.ts";
import { structuredClone } from "../../serialization/structured-clone.ts";
import { mistypedParameter } from "./errors.ts";
import { ExecutionContext, waitOnExecutionContext } from "./events.ts";

type Verdict = "ack" | "retry";
type Fields = Readonly<Record<string, unknown>>;

/** Of batches and of messages. The first stands. */
const verdicts = new WeakMap<object, Verdict>();

function warnOfLateCall(late: string, earlier: string, id?: string): void {
  (Reflect.get(globalThis, "console") as { warn(text: string): void }).warn(lateCallWarning(late, earlier, id));
}

function judgeBatch(batch: unknown, verdict: Verdict): void {
  if (!(batch instanceof QueueController)) throw new TypeError("Illegal invocation");
  const earlier = verdicts.get(batch) ?? verdict;
  if (earlier === verdict) verdicts.set(batch, verdict);
  else warnOfLateCall(`${verdict}All`, `${earlier}All`);
}

class QueueMessage {
  declare readonly id: string;
  readonly #batch: QueueController;

  constructor(key: unknown, batch: QueueController, fields: Fields) {
    assertInternal(key);
    this.#batch = batch;
    const { id, timestamp, attempts } = fields;
    if (typeof timestamp !== "number" && !(timestamp instanceof Date)) throw fieldError("ServiceBindingQueueMessage", "timestamp", "date");
    if (typeof attempts !== "number") throw fieldError("ServiceBindingQueueMessage", "attempts", "number");
    if ("serializedBody" in fields) throw new TypeError("Cannot use `serializedBody` with `createMessageBatch()`");
    defineReadonly(this, { id: String(id), timestamp: new Date(+timestamp), body: structuredClone(fields.body), attempts });
  }

  static #judge(message: unknown, verdict: Verdict): void {
    if (!(message instanceof QueueMessage)) throw new TypeError("Illegal invocation");
    const [ofBatch, own = verdict] = [verdicts.get(message.#batch), verdicts.get(message)];
    if (ofBatch === verdict) return;
    if (ofBatch !== undefined) warnOfLateCall(verdict, `${ofBatch}All`, message.id);
    else if (own !== verdict) warnOfLateCall(verdict, own, message.id);
    else verdicts.set(message, verdict);
  }

  retry(): void {
    QueueMessage.#judge(this, "retry");
  }

  ack(): void {
    QueueMessage.#judge(this, "ack");
  }
}

class QueueController {
  declare readonly messages: readonly QueueMessage[];

  constructor(key: unknown, queue: string, given: readonly Fields[]) {
    assertInternal(key);
    const messages = given.map((fields) => new QueueMessage(INTERNAL, this, fields));
    defineReadonly(this, { queue, messages, metadata: { metrics: { ...metricsOf(NO_BACKLOG), oldestMessageTimestamp: new Date(0) } } });
  }

  retryAll(): void {
    judgeBatch(this, "retry");
  }

  ackAll(): void {
    judgeBatch(this, "ack");
  }
}

export function createMessageBatch(queue: unknown, messages: unknown): object {
  if (arguments.length === 0) throw mistypedParameter("createMessageBatch", 1, "string");
  if (!Array.isArray(messages)) throw mistypedParameter("createMessageBatch", 2, "Array");
  return new QueueController(INTERNAL, String(queue), messages as Fields[]);
}

export async function getQueueResult(batch: unknown, ctx: unknown): Promise<object> {
  if (!(batch instanceof QueueController)) throw mistypedParameter("getQueueResult", 1, "MessageBatch", "'createMessageBatch()'");
  if (!(ctx instanceof ExecutionContext)) throw mistypedParameter("getQueueResult", 2, "ExecutionContext", "'createExecutionContext()'");
  await waitOnExecutionContext(ctx);
  const idsWith = (verdict: Verdict): string[] => batch.messages.filter((message) => verdicts.get(message) === verdict).map(({ id }) => id);
  return {
    outcome: "ok",
    retryBatch: { retry: verdicts.get(batch) === "retry" },
    ackAll: verdicts.get(batch) === "ack",
    retryMessages: idsWith("retry").map((msgId) => ({ msgId })),
    explicitAcks: idsWith("ack"),
  };
}
