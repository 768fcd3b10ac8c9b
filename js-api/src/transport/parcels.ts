// Bytes and streams inside RPC values. Each becomes plain data, which names its port by a place in the message's list.
import { fromFailure, toFailure } from "../core/failure.ts";
import { type Message, outgoing, Port } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { NativeSink, type ReadableStream, type WritableStream, writableOf } from "../web/streams/index.ts";
import { BodySource } from "./body-source.ts";
import { toChunks } from "./chunks.ts";
import { PortReader } from "./port-reader.ts";
import { PortWriter, toPort } from "./port-writer.ts";

export interface BytesParcel {
  readonly port: number;
  readonly lengthBytes: number | undefined;
}

/** Always a port, because a body does not count towards the size limit of a call. */
export function packBytes(source: BodySource, ports: Port[]): BytesParcel {
  const chunks = toChunks(source.take(true));
  return { port: ports.push(toPort(chunks)) - 1, lengthBytes: chunks.lengthBytes };
}

export function unpackBytes({ port, lengthBytes }: BytesParcel, ports: readonly Port[]): BodySource {
  return BodySource.of(new PortReader(ports[port], lengthBytes));
}

export function packReadable(stream: ReadableStream, ports: Port[]): BytesParcel {
  return packBytes(BodySource.ofStream(stream), ports);
}

export function unpackReadable(parcel: BytesParcel, ports: readonly Port[]): ReadableStream {
  return unpackBytes(parcel, ports).stream;
}

/** The stream stays here, locked, and the running request goes on until the far side is done with it. */
export function packWritable(stream: WritableStream, ports: Port[]): number {
  if (stream.locked) throw new TypeError("The WritableStream has been locked to a writer.");
  const [near, far] = Port.pair();
  void drainInto(stream, near);
  return ports.push(far) - 1;
}

async function drainInto(stream: WritableStream, port: Port): Promise<void> {
  const writer = stream.getWriter();
  const reader = new PortReader(port, undefined);
  port.context.retain();
  try {
    for (let part; (part = await reader.read()); ) await writer.write(part);
    await writer.close();
    port.finish(outgoing(Kind.End));
  } catch (error) {
    if (port.open) port.finish(toFailure(error));
    await writer.abort(error).catch(() => {});
  }
  port.context.release();
}

/** Its `close()` settles as the original's does. */
export function unpackWritable(index: number, ports: readonly Port[]): WritableStream {
  const port = ports[index];
  const outcome = Promise.withResolvers<Message>();
  const sink = new NativeSink({
    write: (bytes) => writer.write(bytes),
    async close() {
      port.send(outgoing(Kind.End));
      const message = await outcome.promise;
      if (message.kind !== Kind.End) throw fromFailure(message);
    },
    interrupt: (reason) => writer.fail(reason),
  });
  const writer = new PortWriter(port, (message) => {
    if (message.kind !== Kind.End) sink.fail(fromFailure(message));
    outcome.resolve(message);
  });
  return writableOf(sink);
}
