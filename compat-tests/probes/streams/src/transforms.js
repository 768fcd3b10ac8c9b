import { attempts, probe } from "../../lib/probe.js";
import { bytes, drain, outcome } from "./helpers.js";

const through = (transform, ...chunks) => ReadableStream.from(chunks).pipeThrough(transform);
const collect = (stream) => new Response(stream).bytes();

function opened(transform) {
  return { readable: transform.readable, writer: transform.writable.getWriter() };
}

probe("transformers", () => attempts({
  order: () => drain(through(new TransformStream({ start: (c) => c.enqueue("start"), transform: (chunk, c) => c.enqueue(chunk * 2), flush: (c) => c.enqueue("flush") }), 1, 2)),
  throwing: () => drain(through(new TransformStream({ transform() { throw new Error("transform"); } }), 1)),
  terminating: () => drain(through(new TransformStream({ transform(chunk, c) { c.enqueue(chunk); c.terminate(); } }), 1, 2)),
  writeWaitsForARead: () => outcome(opened(new TransformStream()).writer.write(1)),
  async cancelReachesTheWriter() {
    const reasons = [];
    const { readable, writer } = opened(new TransformStream({ cancel: (reason) => void reasons.push(reason) }));
    await readable.cancel("why");
    return [reasons, await outcome(writer.write(1))];
  },
  async cancelUnderAWrite() {
    const { readable, writer } = opened(new TransformStream());
    const write = outcome(writer.write(1));
    await scheduler.wait(1);
    await readable.cancel();
    return write;
  },
  readableType: () => new TransformStream({ readableType: "bytes" }),
}));

probe("identity-stream-chunks", async () => {
  const { readable, writer } = opened(new IdentityTransformStream());
  const changedLater = bytes(1);
  for (const chunk of ["ab", bytes(), changedLater, bytes(3).buffer]) void writer.write(chunk);
  changedLater[0] = 2;
  void writer.close();
  return [writer.desiredSize, await drain(readable), await outcome(opened(new IdentityTransformStream()).writer.write(1))];
});

probe("identity-stream-endings", () => attempts({
  async cancelled() {
    const { readable, writer } = opened(new IdentityTransformStream());
    await readable.cancel();
    return [await outcome(writer.write("a")), await outcome(writer.closed)];
  },
  async cancelledUnderAWrite() {
    const { readable, writer } = opened(new IdentityTransformStream());
    return Promise.all([outcome(writer.write("a")), readable.cancel("why")]);
  },
  async aborted() {
    const { readable, writer } = opened(new IdentityTransformStream());
    await writer.abort(new RangeError("why"));
    return drain(readable);
  },
  cancelledUnderARead() {
    const reader = new IdentityTransformStream().readable.getReader();
    return Promise.all([outcome(reader.read()), reader.cancel()]);
  },
  closedTwice() {
    const { writer } = opened(new IdentityTransformStream());
    return Promise.all([writer.close(), writer.close()]);
  },
  pipedValues: () => drain(through(new IdentityTransformStream(), "a", 1)),
}));

probe("identity-stream-backpressure", () => {
  const { writer } = opened(new IdentityTransformStream({ highWaterMark: 10 }));
  void writer.write("abc");
  return writer.desiredSize;
});

probe("fixed-length-arguments", () => attempts({
  missing: () => new FixedLengthStream(),
  negative: () => new FixedLengthStream(-1),
  huge: () => new FixedLengthStream(2n ** 60n),
  isATransform: () => new FixedLengthStream(1n) instanceof TransformStream,
}));

probe("compression-round-trips", () => Promise.all(["gzip", "deflate", "deflate-raw", "brotli"].map(async (format) => {
  const text = "the same words again ".repeat(20000);
  const packed = await collect(through(new CompressionStream(format), text.slice(0, 9), text.slice(9)));
  return [packed.length < 2000, (await new Response(through(new DecompressionStream(format), packed)).text()) === text];
})));

probe("compressed-bytes", () => Promise.all(["gzip", "deflate", "deflate-raw"].map((format) => collect(through(new CompressionStream(format), "ab", "c")))));

probe("bad-compressed-data", () => Promise.all(["gzip", "deflate", "brotli"].map(async (format) => {
  const packed = await collect(through(new CompressionStream(format), "abc"));
  const unpack = (...chunks) => () => collect(through(new DecompressionStream(format), ...chunks));
  return attempts({ truncated: unpack(packed.slice(0, -1)), trailing: unpack(packed, bytes(0)), empty: unpack(), garbage: unpack(new Uint8Array(20).fill(255)) });
})));

probe("compression-formats", () => attempts({ unknown: () => new CompressionStream("zip"), missing: () => new DecompressionStream() }));

probe("text-streams", () => attempts({
  splitSurrogates: () => drain(through(new TextEncoderStream(), "a\ud83d", "\ude00", 1, "\ud83d")),
  splitBytes: () => drain(through(new TextDecoderStream(), bytes(0xe2, 0x82), bytes(0xac), bytes(0xe2))),
  fatal: () => drain(through(new TextDecoderStream("utf-8", { fatal: true }), bytes(0xff))),
  notBytes: () => drain(through(new TextDecoderStream(), "a")),
}));

probe("event-source-from-a-stream", () => new Promise((resolve) => {
  const chunks = ["data: a\ndata:b\n\n: comment\nid: 7\neve", "nt: named\r\ndata: c\r\n\r\ndata: unfinished"];
  const source = EventSource.from(through(new TextEncoderStream(), ...chunks));
  const seen = [];
  for (const type of ["message", "named"]) source.addEventListener(type, (event) => void seen.push([event.type, event.data, event.lastEventId]));
  source.onerror = (event) => void setTimeout(() => resolve([seen, event.error, source.readyState]), 10);
}));
