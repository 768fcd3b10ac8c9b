import { isAscii, isUtf8, transcode } from "node:buffer";
import path from "node:path";
import querystring from "node:querystring";
import { buffer } from "node:stream/consumers";
import { StringDecoder } from "node:string_decoder";
import url from "node:url";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { attempts, probe } from "../../lib/probe.js";

const hex = (bytes) => Buffer.from(bytes).toString("hex");
const coded = (error) => [error.name, error.code, error.errno, error.message];

probe("buffer-encodings", () =>
  ["utf8", "utf16le", "latin1", "ascii", "base64", "base64url", "hex"].map((name) => [
    Buffer.from([0xef, 0xbb, 0xbf, 0x41, 0xfb, 0xff, 0xd8]).toString(name).toWellFormed(),
    ["añ€😀", "\ud800", "YW-_ Jj\n==QQ", "abc", "0aFz12", "Y"].map((text) => hex(Buffer.from(text, name))),
    Buffer.alloc(5).write("ab€€", name),
  ]),
);

probe("buffer-methods", () =>
  attempts({
    sharesMemory() {
      const whole = Buffer.from("abcdef");
      whole.slice(1, 3).fill("xy");
      return [whole.toString(), whole.subarray(4) instanceof Buffer, whole.constructor.name, whole.buffer.byteLength];
    },
    cloned: () => structuredClone(Buffer.from("ab")),
    json: () => JSON.stringify(Buffer.from("ab")),
    search: () => [Buffer.from("abcabc").indexOf("bc", 2), Buffer.from("abcabc").lastIndexOf("ab", -4)],
    numbers() {
      const bytes = Buffer.alloc(20);
      bytes.writeIntLE(-123456789012, 0, 6);
      bytes.writeBigUInt64BE(2n ** 63n + 5n, 6);
      bytes.writeFloatBE(1.5, 14);
      return [hex(bytes), bytes.readIntLE(0, 6), bytes.readBigInt64BE(6), bytes.readInt16BE(4)];
    },
    pastTheEnd: () => Buffer.alloc(3).readUInt16LE(2),
    tooLarge: () => Buffer.alloc(3).writeUInt8(256),
    notText: () => Buffer.from(5),
    badEncoding: () => Buffer.from("a", "utf7"),
    negativeSize: () => Buffer.alloc(-1),
    checks: () => [
      isUtf8(Buffer.from([0xc3])),
      isAscii(Buffer.from("a")),
      hex(transcode(Buffer.from("é€"), "utf8", "latin1")),
    ],
  }),
);

probe("string-decoder-joins-split-characters", () =>
  ["utf8", "utf16le", "base64"].map((name) => {
    const decoder = new StringDecoder(name);
    const bytes = Buffer.from("a€😀", name === "base64" ? "utf8" : name);
    return [...Array.from(bytes, (byte) => decoder.write(Uint8Array.of(byte))), decoder.end()];
  }),
);

probe("path", () =>
  attempts({
    posix: () => [
      path.resolve("a", "../b"),
      path.join("a\\b", "..", "c/"),
      path.relative("/a/b", "/a/c"),
      path.parse("/a/b.tar.gz"),
    ],
    win32: () => [path.win32.join("C:\\a", "..", "b"), path.win32.sep, path.delimiter],
    notText: () => path.join("a", 1),
  }),
);

probe("url-and-querystring", () =>
  attempts({
    parse: () => ({ ...url.parse("https://u:p@example.com:8080/a b?x=1&x=2#h", true) }),
    resolve: () => url.resolve("https://example.com/a/b", "../c"),
    format: () => url.format(new URL("https://u:p@example.com/a?b#c"), { auth: false, fragment: false }),
    files: () => [url.fileURLToPath("file:///a%20b"), url.pathToFileURL("/a b#c").href],
    notAFile: () => url.fileURLToPath("https://example.com/"),
    domains: () => [
      url.domainToASCII("Español.com"),
      url.domainToUnicode("xn--espaol-zwa.com"),
      url.domainToASCII("a b"),
    ],
    query: () => [querystring.parse("a=1&a=2&b=x+y"), querystring.stringify({ a: [1, 2], b: "x y" })],
  }),
);

const TEXT = "a line of text that repeats. ".repeat(4000);

probe("zlib-round-trips", async () => {
  const seen = [];
  for (const [pack, unpack] of [
    ["gzip", "gunzip"],
    ["gzip", "unzip"],
    ["deflate", "unzip"],
    ["deflate", "inflate"],
    ["deflateRaw", "inflateRaw"],
    ["brotliCompress", "brotliDecompress"],
  ]) {
    const packed = await promisify(zlib[pack])(TEXT);
    const stream = new zlib[unpack[0].toUpperCase() + unpack.slice(1)]();
    stream.write(packed.subarray(0, 1));
    stream.end(packed.subarray(1));
    seen.push([packed.length < 1000, `${zlib[`${unpack}Sync`](packed)}` === TEXT, `${await buffer(stream)}` === TEXT]);
  }
  return seen;
});

probe("zlib-options-and-errors", () => {
  const dictionary = Buffer.from("a line of text");
  const streamed = (stream, bytes) => buffer(stream.end(bytes)).catch(coded);
  return attempts({
    bytes: () => [
      hex(zlib.deflateSync("hello")),
      hex(zlib.gzipSync("hello")),
      hex(zlib.deflateRawSync("hi", { level: 0 })),
    ],
    members: () => `${zlib.gunzipSync(Buffer.concat([zlib.gzipSync("a"), zlib.gzipSync("b"), Buffer.alloc(3)]))}`,
    dictionary: () => `${zlib.inflateSync(zlib.deflateSync("a line", { dictionary }), { dictionary })}`,
    noDictionary: () => zlib.inflateSync(zlib.deflateSync("a line", { dictionary })),
    truncated: () => zlib.gunzipSync(zlib.gzipSync(TEXT).subarray(0, 30)),
    garbage: () => zlib.gunzipSync("not gzip"),
    brotliGarbage: () => zlib.brotliDecompressSync("not brotli"),
    limited: () => zlib.gunzipSync(zlib.gzipSync(TEXT), { maxOutputLength: 100 }),
    badLevel: () => zlib.gzipSync("a", { level: 12 }),
    badStreamLevel: () => zlib.createGzip({ level: 12 }),
    notBytes: () => zlib.gzipSync(5),
    streamGarbage: () => streamed(zlib.createGunzip(), "not gzip"),
    streamTruncated: () => streamed(zlib.createInflate(), zlib.deflateSync(TEXT).subarray(0, 9)),
    async flushed() {
      const stream = zlib.createDeflateRaw();
      stream.write("hello");
      await new Promise((resolve) => stream.flush(zlib.constants.Z_SYNC_FLUSH, resolve));
      return `${zlib.inflateRawSync(stream.read(), { finishFlush: zlib.constants.Z_SYNC_FLUSH })}`;
    },
    crc32: () => [zlib.crc32("hello"), zlib.crc32("lo", zlib.crc32("hel"))],
  });
});
