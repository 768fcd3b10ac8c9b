// The socket to a test host. runtime/cli/src/test/channel.rs describes the frames.
import type { Socket } from "node:net";
import { Deserializer, Serializer } from "node:v8";

export const Lane = { Setup: 0, Message: 1, Question: 2 } as const;
export type Lane = (typeof Lane)[keyof typeof Lane];

const HEAD_BYTES = 5;
/** The version of V8's serialization that js-api reads. Later ones differ only for buffers of 4 GB and more. */
const VERSION_HEADER = Buffer.of(0xff, 15);

function encode(lane: Lane, value: unknown): Buffer {
  if (lane === Lane.Setup) return Buffer.from(JSON.stringify(value));
  // Not `v8.serialize`, which has a form of its own for typed arrays.
  const serializer = new Serializer();
  serializer.writeRawBytes(VERSION_HEADER);
  serializer.writeValue(value);
  return serializer.releaseBuffer();
}

function decode(lane: Lane, body: Buffer): unknown {
  if (lane === Lane.Setup) return JSON.parse(body.toString());
  const deserializer = new Deserializer(body);
  deserializer.readHeader();
  return deserializer.readValue();
}

export function writeFrame(socket: Socket, lane: Lane, value: unknown): void {
  const [head, body] = [Buffer.alloc(HEAD_BYTES, lane), encode(lane, value)];
  head.writeUInt32LE(body.length);
  socket.write(Buffer.concat([head, body]));
}

export function readFrames(socket: Socket, receive: (lane: Lane, value: unknown) => void): void {
  let head: Buffer | null = null;
  socket.on("readable", () => {
    while ((head ??= socket.read(HEAD_BYTES) as Buffer | null)?.length === HEAD_BYTES) {
      const [length, lane] = [head!.readUInt32LE(), head![4] as Lane];
      const body = socket.read(length) as Buffer | null;
      if (body?.length !== length) return;
      head = null;
      receive(lane, decode(lane, body));
    }
  });
}
