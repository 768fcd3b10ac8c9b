// The consumer's side of Queues: runs the `queue` handler, for a queue or for `Fetcher.queue`.
import { fieldError, INTERNAL, parameterError, raise } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { onStartup } from "../core/startup.ts";
import { Fetcher } from "../http/index.ts";
import { serializeForStorage } from "../serialization/index.ts";
import { concatBytes, copyBytes, isBufferSource } from "../web/bytes.ts";
import { defineWorkerEvent, runWorkerEvent } from "../worker/events.ts";
import { runHandler, serviceOf } from "../worker/outcome.ts";
import { type Fields, optionsOf, timeOf } from "./arguments.ts";
import { QueueController, Verdicts } from "./batch.ts";
import { type Backlog, type BatchResult, type DeliveredLabel, NO_BACKLOG } from "./wire.ts";

async function consume(entrypoint: string, name: string, backlog: Backlog, labels: readonly DeliveredLabel[], bodies: Uint8Array): Promise<BatchResult> {
  const verdicts = new Verdicts();
  const outcome = await runHandler({
    entrypoint,
    handler: "queue",
    includesWaitUntil: !flags.queue_consumer_no_wait_for_wait_until,
    makeArgument: () => new QueueController(INTERNAL, verdicts, name, backlog, labels, bodies),
  });
  return {
    outcome,
    ackAll: verdicts.ackAll,
    retryBatch: { retry: verdicts.retryAll, delaySeconds: verdicts.retryAllSeconds },
    explicitAcks: [...verdicts.acks],
    retryMessages: Array.from(verdicts.retries, ([msgId, delaySeconds]) => ({ msgId, delaySeconds })),
  };
}

defineWorkerEvent("queue", (_ctx, ...parameters: Parameters<typeof consume>) => consume(...parameters));

function messageOf({ id, timestamp, body, serializedBody, attempts }: Fields): [DeliveredLabel, Uint8Array] {
  const mistyped = (field: string, type: string): never => raise(fieldError("ServiceBindingQueueMessage", field, type));
  const sentMs = timeOf(timestamp) ?? mistyped("timestamp", "date");
  if (serializedBody !== undefined && !isBufferSource(serializedBody)) return mistyped("serializedBody", "ArrayBuffer or ArrayBufferView");
  if (!Number.isFinite(+(attempts as number))) throw new TypeError("The value cannot be converted because it is not an integer.");
  if ((body === undefined) === (serializedBody === undefined)) throw new TypeError("Expected one of body or serializedBody for each message");
  const bytes = serializedBody === undefined ? serializeForStorage(body) : copyBytes(serializedBody);
  return [[bytes.length, "v8", `${id as string}`, sentMs, Math.trunc(attempts as number)], bytes];
}

function backlogOf(metadata: unknown): Backlog {
  const { metrics } = optionsOf(metadata, "Fetcher", "queue", 3, "MessageBatchMetadata");
  if (metrics === undefined) return NO_BACKLOG;
  const { backlogCount, backlogBytes, oldestMessageTimestamp } = metrics as Fields;
  return [Number(backlogCount), Number(backlogBytes), timeOf(oldestMessageTimestamp) ?? 0];
}

async function queue(this: unknown, ...[name, messages, metadata]: unknown[]): Promise<BatchResult> {
  const { worker, entrypoint } = serviceOf(this, "queue");
  if (!Array.isArray(messages)) throw parameterError("Fetcher", "queue", 2, "Array");
  const [queueName, given] = [`${name as string}`, (messages as Fields[]).map(messageOf)];
  const parameters = [entrypoint, queueName, backlogOf(metadata), given.map(([label]) => label), concatBytes(given.map(([, body]) => body))];
  const { outcome, ackAll, retryBatch, explicitAcks, retryMessages } = await runWorkerEvent<BatchResult>(worker, "queue", ...parameters);
  return { outcome, ackAll, retryBatch, explicitAcks, retryMessages };
}

onStartup(() => {
  if (flags.service_binding_extra_handlers) Object.assign(Fetcher.prototype, { queue });
});
