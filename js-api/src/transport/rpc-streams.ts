// Streams inside RPC values. Each travels as a port, named by its place in the message's list.
import { fromFailure, toFailure } from "../core/failure.ts";
import { type Message, outgoing, Port } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { defineExternal } from "../rpc/externals.ts";
import { HostTag } from "../serialization/format.ts";
import { defineHostType } from "../serialization/host-types.ts";
import { dataCloneError } from "../serialization/intrinsics.ts";
import {
  isReadableStream,
  isWritableStream,
  NativeSink,
  ReadableStream,
  WritableStream,
  writableOf,
} from "../web/streams/index.ts";
import { BodySource } from "./body-source.ts";
import { toChunks } from "./chunks.ts";
import { PortReader } from "./port-reader.ts";
import { PortWriter, toPort } from "./port-writer.ts";

const READER_LOST = "ReadableStream received over RPC disconnected prematurely.";
const WRITER_LOST = "WritableStream received over RPC was disconnected because the remote execution context has ended.";

type PackedReadable = [port: number, lengthBytes: number | undefined];

defineExternal({ matches: isReadableStream, pack: packReadable, unpack: unpackReadable });
defineExternal({ matches: isWritableStream, pack: packWritable, unpack: unpackWritable });

refuseOutsideRpc(HostTag.ReadableStream, ReadableStream);
refuseOutsideRpc(HostTag.WritableStream, WritableStream);

function refuseOutsideRpc(tag: HostTag, type: { readonly name: string; readonly prototype: object }): void {
  const refuse = (): never => {
    throw dataCloneError(`${type.name} can only be serialized for RPC.`);
  };
  defineHostType<object>({ tag, prototype: type.prototype, write: refuse, read: refuse });
}

function packReadable(stream: ReadableStream, ports: Port[]): PackedReadable {
  const chunks = toChunks(BodySource.ofStream(stream).take(true));
  return [ports.push(toPort(chunks)) - 1, chunks.lengthBytes];
}

function unpackReadable([index, lengthBytes]: PackedReadable, ports: readonly Port[]): ReadableStream {
  return BodySource.of(new PortReader(ports[index], lengthBytes, () => new Error(READER_LOST))).stream;
}

/** The stream stays here, locked, and the running request goes on until the far side is done with it. */
function packWritable(stream: WritableStream, ports: Port[]): number {
  if (stream.locked) throw new TypeError("The WritableStream has been locked to a writer.");
  const [near, far] = Port.pair();
  void drainInto(stream, near);
  return ports.push(far) - 1;
}

async function drainInto(stream: WritableStream, port: Port): Promise<void> {
  const writer = stream.getWriter();
  const reader = new PortReader(port, undefined, () => new Error(WRITER_LOST));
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
function unpackWritable(index: number, ports: readonly Port[]): WritableStream {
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
