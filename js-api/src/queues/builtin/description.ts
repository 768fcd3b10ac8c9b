// What the inspector shows of a queue.
import { declaredWorkers, type QueueConsumer } from "../../builtin-classes/declarations.ts";
import { describeThrown } from "../../core/failure.ts";
import { decodeUtf8 } from "../../web/encoding.ts";
import { inspect } from "../../web/inspect.ts";
import { decodeBody } from "../bodies.ts";
import type { Stored } from "./rows.ts";

export const PREVIEWED_MESSAGES = 50;
const PREVIEWED_CHARS = 2000;

export interface Description {
  readonly ready: number;
  readonly bytes: number;
  readonly oldestMs: number;
  readonly running: number;
  readonly delayed: number;
  readonly consumer: QueueConsumer | null;
  readonly sources: string[];
}

export type Preview = Pick<Stored, "id" | "sentMs" | "dueMs" | "failures" | "contentType"> & { readonly text: string };

/** The queues that have this one as their dead letter queue. */
export function sourcesOf(name: string): string[] {
  const consumers = declaredWorkers().flatMap(({ triggers }) => triggers.queue_consumers);
  return consumers.filter((consumer) => consumer.dead_letter_queue === name).map(({ queue }) => queue);
}

function textOf({ body, contentType }: Stored): string {
  if (contentType === "bytes") return body.subarray(0, PREVIEWED_CHARS).toHex();
  try {
    return contentType === "v8" ? inspect(decodeBody(body, contentType)) : decodeUtf8(body);
  } catch (error) {
    return `It cannot be read. ${describeThrown(error)}`;
  }
}

export function previewOf(message: Stored): Preview {
  const { id, sentMs, dueMs, failures, contentType } = message;
  const text = textOf(message);
  return { id, sentMs, dueMs, failures, contentType, text: (text.length > PREVIEWED_CHARS ? `${text.slice(0, PREVIEWED_CHARS)}…` : text).toWellFormed() };
}
