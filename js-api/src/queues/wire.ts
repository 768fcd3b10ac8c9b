// What passes between a producer, the built-in class `Queue` and a consumer.
import type { RetryPolicy } from "../mailbox/task.ts";
import type { Outcome } from "../worker/outcome.ts";

export const CONTENT_TYPES = ["text", "bytes", "json", "v8"] as const;
export type ContentType = (typeof CONTENT_TYPES)[number];

export const MAX_MESSAGE_BYTES = 128_000;
export const MAX_BATCH_MESSAGES = 100;
/** Cloudflare's 256 KB, with the slack that it gives. */
export const MAX_BATCH_BYTES = 288_000;
export const MAX_DELAY_SECONDS = 86_400;

/** For a durable send to a queue, which fails only while the queue is full. The mailbox's age limit ends it. */
export const WHILE_FULL: RetryPolicy = { attempts: 1_000_000, delayMs: 1000, maxDelayMs: 60_000 };

export type Sent = readonly [contentType: ContentType, body: Uint8Array, delaySeconds: number, id?: string, sentMs?: number];

// Messages travel as one buffer of all their bodies, end to end, and a label for each.
export type SentLabel = readonly [bytes: number, contentType: ContentType, delaySeconds: number];
export type DeliveredLabel = readonly [bytes: number, contentType: ContentType, id: string, sentMs: number, attempts: number];

/** `make` gets each label with a view of its body. */
export function unpack<Label extends SentLabel | DeliveredLabel, Result>(
  labels: readonly Label[],
  bodies: Uint8Array,
  make: (label: Label, body: Uint8Array) => Result,
): Result[] {
  let end = 0;
  return labels.map((label) => make(label, bodies.subarray(end, (end += label[0]))));
}

/** `oldestMs` is 0 if there is no message. */
export type Backlog = readonly [count: number, bytes: number, oldestMs: number];
export const NO_BACKLOG: Backlog = [0, 0, 0];

export interface Metrics {
  readonly backlogCount: number;
  readonly backlogBytes: number;
  readonly oldestMessageTimestamp: Date | undefined;
}

export function metricsOf([backlogCount, backlogBytes, oldestMs]: Backlog): Metrics {
  return { backlogCount, backlogBytes, oldestMessageTimestamp: oldestMs === 0 ? undefined : new Date(oldestMs) };
}

/** As `Fetcher.queue` gives it. */
export interface BatchResult {
  readonly outcome: Outcome;
  readonly ackAll: boolean;
  readonly retryBatch: { readonly retry: boolean; readonly delaySeconds?: number };
  readonly explicitAcks: readonly string[];
  readonly retryMessages: readonly { readonly msgId: string; readonly delaySeconds?: number }[];
}
