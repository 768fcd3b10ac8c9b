// A socket's two streams. Each is a port, so bytes wait on the output gate and on the reader's credit.
import { fromFailure } from "../core/failure.ts";
import { outgoing, type Port } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { PortReader } from "../transport/port-reader.ts";
import { PortWriter } from "../transport/port-writer.ts";
import { NativeSink, NativeSource } from "../web/streams/index.ts";
import { ignore } from "../web/streams/promises.ts";
import type { ReadRequest } from "../web/streams/source.ts";

export class SocketSource extends NativeSource {
  ownerIsClosing = false;

  /** `onEnd` is called when a read finds that the peer has finished. */
  constructor(port: Port, opened: Promise<unknown>, onEnd: () => void) {
    const reader = new PortReader(port, undefined);
    const pull = async (): Promise<void> => {
      await opened;
      const bytes = await reader.read();
      if (bytes !== undefined) return this.push(bytes);
      if (!this.acceptsChunks) return;
      this.close();
      onEnd();
    };
    super({ pull, cancel: () => reader.cancel() });
  }

  override read(request: ReadRequest): void {
    if (this.ownerIsClosing) request.reject(new TypeError("This ReadableStream belongs to an object that is closing."));
    else super.read(request);
  }
}

export class SocketSink extends NativeSink {
  ownerIsClosing = false;
  /** Fulfilled when every write so far has settled. */
  flushed: Promise<void> = Promise.resolve();
  #isShut = false;

  constructor(port: Port, opened: Promise<unknown>, highWaterMarkBytes: number | undefined) {
    const writer = new PortWriter(port, (message) => {
      // If the socket could not be opened, that is the error to give.
      opened.then(() => this.fail(fromFailure(message)), ignore);
    });
    const ready = opened.then(ignore, ignore);
    const whenOpen = async (act: () => unknown): Promise<void> => {
      await ready;
      if (this.state === "writable") await act();
      if (this.state !== "writable") throw this.error;
    };
    super(
      {
        write: (bytes) => whenOpen(() => writer.write(bytes)),
        close: () => whenOpen(() => port.finish(outgoing(Kind.End))),
        interrupt: (reason) => writer.fail(reason),
      },
      highWaterMarkBytes,
    );
  }

  override write(chunk: unknown): Promise<void> {
    if (this.#isShut) return Promise.reject(new TypeError("This WritableStream has been closed."));
    if (this.ownerIsClosing) {
      return Promise.reject(new TypeError("This WritableStream belongs to an object that is closing."));
    }
    const written = super.write(chunk);
    const earlier = this.flushed;
    // An empty or refused write settles at once, ahead of those before it.
    this.flushed = written.then(ignore, ignore).then(() => earlier);
    return written;
  }

  /** Fails what is waiting with `error`, and takes no more. */
  shut(error: unknown): void {
    this.#isShut = true;
    this.fail(error);
  }
}
