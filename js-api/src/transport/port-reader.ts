// The receiving end of a byte stream. It grants credit only for what has been read, so at most a window waits here.
import { fromFailure } from "../core/failure.ts";
import { closeWhenCollected, type Message, outgoing, type Port } from "../core/port.ts";
import { Kind, STREAM_WINDOW_BYTES } from "../core/protocol.ts";
import type { Bytes } from "../web/bytes.ts";
import { Queue } from "../web/streams/queue.ts";
import type { Chunks } from "./chunks.ts";

const CREDIT_STEP_BYTES = STREAM_WINDOW_BYTES / 4;

/** All that the port refers to. It leads back to the reader only during a read, so an abandoned one is collected. */
class Inbox {
  readonly messages = new Queue<Message>();
  wake: (() => void) | undefined;

  readonly put = (message: Message): void => {
    this.messages.push(message);
    this.wake?.();
  };
}

export class PortReader implements Chunks {
  readonly #port: Port;
  #inbox: Inbox | undefined;
  #uncreditedBytes = 0;
  #ended = false;

  constructor(
    port: Port,
    readonly lengthBytes: number | undefined,
    readonly toError: (message: Message) => unknown = fromFailure,
  ) {
    this.#port = port;
    closeWhenCollected(this, port);
  }

  /** The port, if nothing has been read from it: it can then move on, and the bytes never enter JavaScript. */
  get untouchedPort(): Port | undefined {
    return this.#inbox === undefined && !this.#ended ? this.#port : undefined;
  }

  async read(): Promise<Bytes | undefined> {
    while (!this.#ended) {
      this.#port.context.assertCurrent("ReadableStreamSource");
      const message = this.#inbox?.messages.length ? this.#inbox.messages.shift() : undefined;
      if (message === undefined) {
        await this.#arrival();
      } else if (message.kind === Kind.Data) {
        return this.#consume(message.body as Bytes);
      } else {
        this.#ended = true;
        if (message.kind !== Kind.End) throw this.toError(message);
      }
    }
    return undefined;
  }

  cancel(): void {
    this.#ended = true;
    this.#port.close();
    this.#inbox?.wake?.();
  }

  #arrival(): Promise<void> {
    const inbox = (this.#inbox ??= new Inbox());
    // Each time, because a read inside a critical section has to hear its bytes there.
    this.#port.listen(inbox.put);
    return new Promise((resolve) => {
      inbox.wake = () => {
        this.#inbox!.wake = undefined;
        resolve();
      };
    });
  }

  #consume(bytes: Bytes): Bytes {
    this.#uncreditedBytes += bytes.length;
    if (this.#uncreditedBytes >= CREDIT_STEP_BYTES && this.#port.open) {
      this.#port.send(outgoing(Kind.Credit, this.#uncreditedBytes));
      this.#uncreditedBytes = 0;
    }
    return bytes;
  }
}
