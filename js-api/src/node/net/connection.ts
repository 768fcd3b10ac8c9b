// The hold that a Node socket has on a socket of `cloudflare:sockets`.
import type { Socket } from "../../sockets/socket.ts";
import type { Bytes } from "../../web/bytes.ts";
import { sourceOf } from "../../web/streams/readable.ts";
import { WriteLock } from "../../web/streams/sink.ts";
import { ReadLock } from "../../web/streams/source.ts";
import { sinkOf } from "../../web/streams/writable.ts";

export class Connection {
  readonly #reading: ReadLock;
  readonly #writing: WriteLock;

  constructor(
    readonly socket: Socket,
    readonly peer: { address: string; port: number; family: string | undefined },
    readonly localPort: number,
  ) {
    this.#reading = new ReadLock(sourceOf(socket.readable));
    this.#writing = new WriteLock(sinkOf(socket.writable));
  }

  /** Undefined at the end. Nothing else holds the bytes of a socket, so they need no copy. */
  async read(): Promise<Bytes | undefined> {
    const { value, done } = await this.#reading.read(undefined, undefined, true);
    return done ? undefined : (value as Bytes);
  }

  write(bytes: Uint8Array): Promise<void> {
    return this.#writing.sink.write(bytes);
  }

  end(): Promise<void> {
    return this.#writing.sink.close();
  }

  /** This connection is of no more use afterwards. */
  startTls(expectedServerHostname: string | undefined): Connection {
    this.#reading.release();
    this.#writing.release();
    return new Connection(this.socket.startTls({ expectedServerHostname }), this.peer, this.localPort);
  }
}
