// What becomes of each message of a batch, given what the handler did.
import type { QueueConsumer } from "../../builtin-classes/declarations.ts";
import { type BatchResult, MAX_DELAY_SECONDS } from "../wire.ts";
import type { Stored } from "./rows.ts";

export const FAILED: BatchResult = { outcome: "exception", ackAll: false, retryBatch: { retry: false }, explicitAcks: [], retryMessages: [] };

export interface Settlement {
  /** Each with its delay in seconds. */
  readonly retries: [Stored, number][];
  /** Those that have failed their last attempt. */
  readonly spent: Stored[];
}

/** A verdict on one message wins over one on the batch, and either over the handler's outcome. */
export function settlementOf(batch: readonly Stored[], result: BatchResult, consumer: QueueConsumer): Settlement {
  const acks = new Set(result.explicitAcks);
  const delays = new Map(result.retryMessages.map(({ msgId, delaySeconds }) => [msgId, delaySeconds]));
  const retriesRest = result.retryBatch.retry || (result.outcome !== "ok" && !result.ackAll);
  const settlement: Settlement = { retries: [], spent: [] };
  for (const message of batch) {
    if (!delays.has(message.id) && (!retriesRest || acks.has(message.id))) continue;
    const seconds = delays.get(message.id) ?? result.retryBatch.delaySeconds ?? consumer.retry_delay_seconds;
    if (message.failures >= consumer.max_retries) settlement.spent.push(message);
    else settlement.retries.push([message, Math.min(Math.max(seconds | 0, 0), MAX_DELAY_SECONDS)]);
  }
  return settlement;
}
