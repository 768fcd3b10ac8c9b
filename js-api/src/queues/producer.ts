// `WorkerQueue`: the binding that sends.
import { currentContext } from "../core/context.ts";
import { defineInterface, illegalInvocation, isObject, parameterError } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { assertGranted } from "../core/guard.ts";
import { log, LogLevel } from "../core/log.ts";
import { type ByteWriter, withWriter } from "../serialization/byte-writer.ts";
import { type Fields, optionalInt, optionalString, optionsOf } from "./arguments.ts";
import { toContentType, writeBody } from "./bodies.ts";
import { Sender } from "./sender.ts";
import { type Backlog, MAX_BATCH_BYTES, MAX_BATCH_MESSAGES, MAX_DELAY_SECONDS, MAX_MESSAGE_BYTES, type Metrics, metricsOf, type SentLabel } from "./wire.ts";

const OWNER = "WorkerQueue";
const UNEXPLAINED = "Internal Server Error";

type Method = "send" | "sendBatch";

interface SendRequest {
  readonly body: unknown;
  readonly contentType: string | undefined;
  readonly delaySeconds: number | undefined;
}

interface SendResponse {
  readonly metadata: { readonly metrics: Metrics };
}

/** Where Wrangler's words do not say what is wrong, the log and the error's `cause` do. */
function refusal(method: Method, cause: string, shown = cause): Error {
  log(LogLevel.Warn, `Queue ${method} failed: ${cause}`);
  return new Error(flags.queue_expose_error_codes ? "Unknown Internal Error (15000)" : `Queue ${method} failed: ${shown}`, { cause });
}

function checkDelay(method: Method, [, , seconds]: SentLabel): void {
  if (seconds >= 0 && seconds <= MAX_DELAY_SECONDS) return;
  throw refusal(method, `delaySeconds is ${seconds}, and must be from 0 to ${MAX_DELAY_SECONDS}`, UNEXPLAINED);
}

function excessOf(messages: readonly SentLabel[]): string | undefined {
  if (messages.length > MAX_BATCH_MESSAGES) return `batch message count of ${messages.length} exceeds limit of ${MAX_BATCH_MESSAGES}`;
  const sizes = messages.map(([bytes]) => bytes);
  const [largest, total] = [Math.max(...sizes), sizes.reduce((sum, size) => sum + size)];
  if (largest > MAX_MESSAGE_BYTES) return `message in batch has length ${largest} bytes which exceeds single message size limit of ${MAX_MESSAGE_BYTES}`;
  return total > MAX_BATCH_BYTES ? `batch size of ${total} bytes exceeds limit of ${MAX_BATCH_BYTES}` : undefined;
}

function encode(method: Method, writer: ByteWriter, { body, contentType, delaySeconds }: SendRequest, usualDelaySeconds: number): SentLabel {
  if (body === undefined) throw new TypeError("Message body cannot be undefined");
  const type = contentType !== undefined ? toContentType(contentType) : flags.queues_json_messages ? "json" : "v8";
  const start = writer.length;
  if (!writeBody(writer, body, type)) throw refusal(method, "the body cannot be written as JSON", UNEXPLAINED);
  return [writer.length - start, type, delaySeconds ?? usualDelaySeconds];
}

function requestOf(item: unknown): SendRequest {
  if (item === undefined || item === null) {
    throw new TypeError("Cannot initialize MessageSendRequest with required members from an undefined or null value.");
  }
  if (!isObject(item)) throw new TypeError("Incorrect type: the provided value is not of type 'MessageSendRequest'.");
  const { body, contentType, delaySeconds } = item as Fields;
  return { body, contentType: optionalString(contentType), delaySeconds: optionalInt(delaySeconds) };
}

function responseOf(backlog: Backlog): SendResponse {
  return { metadata: { metrics: metricsOf(backlog) } };
}

/** As workerd does with the bytes of a single message. */
function detach({ buffer }: ArrayBufferView): void {
  try {
    (buffer as ArrayBuffer).transfer(0);
  } catch {
    // Shared memory and WebAssembly's stay as they are.
  }
}

export class WorkerQueue {
  readonly #sender: Sender;
  readonly #delaySeconds: number;

  constructor(key: unknown, queue: string, delaySeconds: number) {
    assertGranted(key);
    this.#sender = new Sender(queue);
    this.#delaySeconds = delaySeconds;
  }

  static #of(self: unknown): WorkerQueue {
    if (!isObject(self) || !(#sender in self)) throw illegalInvocation();
    return self;
  }

  metrics(): Promise<Metrics> {
    return WorkerQueue.#of(this).#sender.backlog().then(metricsOf);
  }

  send(...values: unknown[]): Promise<SendResponse> {
    return WorkerQueue.#of(this).#send(values);
  }

  sendBatch(...values: unknown[]): Promise<SendResponse> {
    return WorkerQueue.#of(this).#sendBatch(values[0], values[1]);
  }

  async #send(values: unknown[]): Promise<SendResponse> {
    if (values.length === 0) throw parameterError(OWNER, "send", 1, "Value");
    const { contentType, delaySeconds } = optionsOf(values[1], OWNER, "send", 2, "SendOptions");
    const request = { body: values[0], contentType: optionalString(contentType), delaySeconds: optionalInt(delaySeconds) };
    currentContext();
    const sent = withWriter((writer) => {
      const label = encode("send", writer, request, this.#delaySeconds);
      const [bytes, type] = label;
      if (type === "bytes") detach(request.body as ArrayBufferView);
      if (bytes > MAX_MESSAGE_BYTES) throw refusal("send", `message length of ${bytes} bytes exceeds limit of ${MAX_MESSAGE_BYTES}`);
      checkDelay("send", label);
      return this.#sender.send([label], writer.written());
    });
    return responseOf(await sent);
  }

  async #sendBatch(batch: unknown, options: unknown): Promise<SendResponse> {
    if (!isObject(batch) || !(Symbol.iterator in batch)) throw parameterError(OWNER, "sendBatch", 1, "Sequence");
    const requests = Array.from(batch as Iterable<unknown>, requestOf);
    const delaySeconds = optionalInt(optionsOf(options, OWNER, "sendBatch", 2, "SendBatchOptions").delaySeconds) ?? this.#delaySeconds;
    currentContext();
    if (requests.length === 0) throw new TypeError("sendBatch() requires at least one message");
    const sent = withWriter((writer) => {
      const labels = requests.map((request) => encode("sendBatch", writer, request, delaySeconds));
      const excess = excessOf(labels);
      if (excess !== undefined) throw refusal("sendBatch", excess);
      for (const label of labels) checkDelay("sendBatch", label);
      return this.#sender.send(labels, writer.written());
    });
    return responseOf(await sent);
  }
}
defineInterface(WorkerQueue, OWNER);
