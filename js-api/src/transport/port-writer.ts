// The sending end of a byte stream. It runs ahead of its reader by at most a window and one piece.
import { toFailure } from "../core/failure.ts";
import { giveAway, type Parcel, type Piece } from "../core/parcel.ts";
import { type Message, outgoing, Port } from "../core/port.ts";
import { Kind, STREAM_WINDOW_BYTES } from "../core/protocol.ts";
import type { Bytes } from "../web/bytes.ts";
import type { Chunks } from "./chunks.ts";
import { PortReader } from "./port-reader.ts";

export class PortWriter {
  readonly #port: Port;
  #creditBytes = STREAM_WINDOW_BYTES;
  #wake: (() => void) | undefined;

  /** `onLast` hears the reader's last word: that it has gone, failed or finished. */
  constructor(port: Port, onLast: (message: Message) => void) {
    this.#port = port;
    port.listen((message) => {
      if (message.kind === Kind.Credit) this.#creditBytes += message.code;
      else onLast(message);
      if (this.#creditBytes > 0 || message.last) this.#wake?.();
    });
  }

  /** Copies bytes at once. Returns a promise if the next write has to wait for the reader. */
  write(bytes: Bytes): Promise<void> | undefined {
    return this.#send(bytes.length, bytes);
  }

  /** `write`, for a piece that the caller has no more use for. */
  give(piece: Piece): Promise<void> | undefined {
    return this.#send(piece.length, giveAway(piece));
  }

  #send(lengthBytes: number, bytes: Bytes | Parcel): Promise<void> | undefined {
    if (lengthBytes === 0 || !this.#port.open) return undefined;
    this.#port.send(outgoing(Kind.Data, 0, "", bytes));
    this.#creditBytes -= lengthBytes;
    return this.#creditBytes > 0 ? undefined : new Promise((resolve) => (this.#wake = resolve));
  }

  fail(error: unknown): void {
    if (this.#port.open) this.#port.finish(toFailure(error));
    this.#wake?.();
  }
}

export interface PumpObserver {
  failed?(error: unknown): void;
  /** The reader left before the end. */
  abandoned?(): void;
  /** Called once, last, however it went. */
  ended?(): void;
}

/** A port that gives `chunks`. If it takes JavaScript to feed it, the running request goes on until it ends. */
export function toPort(chunks: Chunks, observer?: PumpObserver): Port {
  const untouched = chunks instanceof PortReader ? chunks.untouchedPort : undefined;
  if (untouched !== undefined) {
    observer?.ended?.();
    return untouched;
  }
  const [near, far] = Port.pair();
  void pump(chunks, near, observer);
  return far;
}

async function pump(chunks: Chunks, port: Port, observer: PumpObserver | undefined): Promise<void> {
  port.context.retain();
  const writer = new PortWriter(port, () => {
    observer?.abandoned?.();
    chunks.cancel();
  });
  try {
    for (let part; port.open && (part = await (chunks.readToSend?.() ?? chunks.read())); ) await writer.give(part);
    if (port.open) port.finish(outgoing(Kind.End));
  } catch (error) {
    if (port.open) observer?.failed?.(error);
    writer.fail(error);
  }
  observer?.ended?.();
  port.context.release();
}
