import { attempt, attempts, fresh, inside, probe, sleep, times } from "../../lib/probe.js";
import { bytes, digest, eachOf, fixed, MIB, pattern, steady } from "./support.js";

const HTTP = { contentType: "Text/Plain; charset=UTF-8", contentLanguage: "en", contentDisposition: "inline", contentEncoding: "gzip", cacheControl: "no-store", cacheExpiry: new Date(1_900_000_000_123) };

function shape(value) {
  const flags = (object) => Object.entries(Object.getOwnPropertyDescriptors(object)).map(([name, it]) => `${name} ${it.get ? "get" : typeof it.value} ${+it.enumerable}${+it.configurable}${+!!it.writable}`);
  const chain = [];
  for (let link = value; link !== Object.prototype; link = Object.getPrototypeOf(link)) chain.push(flags(link));
  return { tag: String(value), class: value.constructor.name, chain };
}

probe("shapes", async ({ B }) => {
  const put = await B.put("shapes", "x");
  const [got, upload] = [await B.get("shapes"), await B.createMultipartUpload("shapes")];
  const values = { bucket: B, put, got, checksums: got.checksums, upload };
  return {
    shapes: await eachOf(values, shape),
    constructed: await eachOf(values, (value) => new value.constructor()),
    cloned: await eachOf(values, (value) => structuredClone(value)),
    keys: [put, got, await B.list({ prefix: "shapes" }), await upload.uploadPart(1, "x"), got.checksums.toJSON(), got.range].map((it) => Object.keys(it).join()),
    json: JSON.stringify(got).replace(got.version, "V").replace(got.uploaded.toJSON(), "T"),
    same: ["checksums", "uploaded", "httpMetadata", "customMetadata", "range", "body"].map((name) => [got[name]].includes(got[name])),
    assigned: await attempt(() => ((got.key = "other"), got.key)),
    detached: await attempts({ get: () => B.get.call({}, "x"), resume: () => B.resumeMultipartUpload.call({}, "a", "b"), text: () => got.text.call(put), abort: () => upload.abort.call(B) }),
    lengths: [B.get.length, B.put.length, B.delete.name, put.writeHttpMetadata.length, upload.uploadPart.length],
  };
});

probe("read-only-fields", async ({ B }) => {
  await B.put("fields", "x");
  const listed = async () => (await B.list({ prefix: "fields" })).objects[0];
  const after = (change) => async () => {
    const object = await listed();
    return [change(object), object.key, object.size, shape(object).chain[0]];
  };
  return attempts({
    same: after((it) => [it.checksums === it.checksums, it.checksums.md5 === it.checksums.md5, it.uploaded === it.uploaded, it.customMetadata === it.customMetadata]),
    assigned: after((it) => (it.key = "other")),
    redefined: after((it) => Reflect.defineProperty(it, "key", { value: "other" })),
    redefinedAsFunction: after((it) => typeof Object.defineProperty(it, "etag", { value: () => 1 }).etag),
    madeWritable: after((it) => (Object.defineProperty(it, "size", { writable: true }).size = 7)),
    deleted: after((it) => delete it.key),
    extended: after((it) => (it.note = 1)),
    frozen: after((it) => [Object.isFrozen(Object.freeze(it)), it.checksums.md5.byteLength, Reflect.defineProperty(it, "key", { value: "other" })]),
    spread: after((it) => Object.keys({ ...it })),
    proxied: after((it) => [new Proxy(it, {}).key, new Proxy(it, {}).checksums.md5.byteLength]),
    cloned: after((it) => structuredClone(it)),
    constructed: after((it) => new it.constructor()),
  });
});

probe("over-rpc", async ({ B, Host }) => {
  const echo = (value) => fresh(Host).echo(value);
  const put = await B.put("rpc", "x", { httpMetadata: HTTP });
  return attempts({
    bucket: () => echo(B), upload: () => echo(B.resumeMultipartUpload("a", "b")), object: async () => steady(await echo(put)), checksums: async () => (await echo(put.checksums)).toJSON(),
    body: async () => echo(await B.get("rpc")).then(async (got) => [steady(got), await got.text()]),
  });
});

probe("life-of-an-object", async ({ B }) => {
  const before = [await B.head("life"), await B.get("life"), await B.delete("life")];
  const [first, second] = [await B.put("life", "one"), await B.put("life", "two!")];
  const [head, got] = [await B.head("life"), await B.get("life")];
  const after = [await got.text(), await B.delete("life"), await B.head("life")];
  const facts = [first.version !== second.version, head.version === second.version, +head.uploaded === +second.uploaded, Math.abs(head.uploaded - Date.now()) < 60_000];
  return [before, [first, second, head, got].map(steady), after, facts, head.checksums.md5];
});

probe("buckets-are-named", async (env) => {
  await env.B.put("named", "x");
  return eachOf({ SAME: 0, OTHER: 0, UNNAMED: 0 }, async (_, name) => (await env[name].head("named")) !== null);
});

inside("from-an-object", async (_storage, _ctx, { B }) => {
  await B.put("from-an-object", pattern(MIB));
  return digest(await (await B.get("from-an-object")).arrayBuffer());
});

probe("kinds-of-value", ({ B }) => {
  const detached = new ArrayBuffer(4);
  structuredClone(detached, { transfer: [detached] });
  const values = {
    text: "héllo 🌍", empty: "", null: null, undefined: undefined, lone: "a\ud800b", buffer: bytes("abc").buffer, view: bytes("abcdef").subarray(2, 4), words: new Uint16Array([1, 2]),
    dataView: new DataView(bytes("abcdef").buffer, 1, 2), detached, blob: new Blob(["blob"], { type: "a/b" }), file: new File(["file"], "f"), blobStream: new Blob(["abc"]).stream(),
    response: new Response("abc").body, request: new Request("http://a/", { method: "PUT", body: "abc" }).body, fixed: fixed(4, bytes("ab"), bytes("cd")), fixedEmpty: fixed(0),
    tee: new Response("abc").body.tee()[0], expected: new ReadableStream({ expectedLength: 2, start: (it) => (it.enqueue(bytes("ab")), it.close()) }),
  };
  return eachOf(values, async (value, label) => {
    const { size, etag, httpMetadata } = await B.put(`kinds/${label}`, value);
    return [size, etag, httpMetadata.contentType, await (await B.get(`kinds/${label}`)).bytes()];
  });
});

probe("streams-that-cannot-be-put", ({ B }) => {
  const used = new Response("abc");
  void used.text();
  const locked = new Response("abc").body;
  locked.getReader();
  const values = { unknown: ReadableStream.from([bytes("a")]), identity: new IdentityTransformStream().readable, transform: new TransformStream().readable, compressed: new Response("a").body.pipeThrough(new CompressionStream("gzip")), locked, used: used.body };
  return eachOf(values, async (value, label) => [await attempt(() => B.put(`refused/${label}`, value)), value.locked, await B.head(`refused/${label}`)]);
});

const lying = (size) => new ReadableStream({ expectedLength: size, start: (it) => (it.enqueue(bytes("abc")), it.close()) });

probe("an-overlong-stream", async ({ B }) => [await B.put("overlong", lying(2)).then(() => "stored", () => "rejected"), await sleep(200), (await B.head("overlong"))?.size]);

probe("broken-streams-store-nothing", ({ B }) => {
  const makers = { short: () => fixed(5, bytes("ab")), aborted: () => fixed(5, bytes("ab"), new RangeError("stop")), large: () => fixed(3 * MIB, pattern(2 * MIB), new RangeError("stop")), fewer: () => lying(5) };
  return eachOf(makers, async (make, label) => {
    await B.put(`broken/${label}`, "before");
    return [await B.put(`broken/${label}`, make()).then(() => "stored", () => "rejected"), await (await B.get(`broken/${label}`)).text()];
  });
});

probe("a-streams-own-error", ({ B }) => attempts({ aborted: () => B.put("own-error", fixed(5, bytes("ab"), new RangeError("stop"))), short: () => B.put("own-error", fixed(5, bytes("ab"))) }));

probe("a-refused-put-cancels-its-stream", async ({ B }) => {
  let reason;
  const stream = new ReadableStream({ cancel: (given) => void (reason = given) });
  return [await attempt(() => B.put("cancelled", stream, { md5: "x" })), reason];
});

probe("sizes", ({ B }) => eachOf([1, 128 * 1024, 128 * 1024 + 1, 512 * 1024, MIB + 1, 8 * MIB, 8 * MIB + 3], async (size) => {
  const data = pattern(size);
  const { etag } = await B.put(`sizes/${size}`, data);
  const copy = await B.put(`sizes/${size}-copy`, (await B.get(`sizes/${size}`)).body);
  return [etag, copy.etag, copy.size, await digest(await (await B.get(copy.key)).arrayBuffer())];
}));

probe("keys", ({ B }) => {
  const keys = { empty: "", slash: "/", dots: "keys/../a", space: " keys ", unicode: "keys/é🌍", percent: "keys/%2f?#", newline: "keys/\n", nul: "keys/a\0b", lone: "keys/\ud800", longest: "k".repeat(1024), long: "k".repeat(1025), wide: "é".repeat(513) };
  return eachOf(keys, (key) => attempts({
    put: async () => (await B.put(key, "x")).key.slice(0, 20),
    head: async () => (await B.head(key)).key === key,
    get: async () => (await B.get(key)).text(),
    delete: () => B.delete(key),
    deleteMany: () => B.delete(["keys/none", key]),
    create: async () => (await B.createMultipartUpload(key)).key === key,
  }));
});

probe("deleting-many", async ({ B }) => {
  await Promise.all(times(4, (i) => B.put(`many/${i}`, "x")));
  const left = async () => (await B.list({ prefix: "many/" })).objects.map(({ key }) => key);
  return [await B.delete([]), await attempt(() => B.delete(["many/0", "k".repeat(1025)])), await left(), await B.delete(["many/0", "many/2", "many/0", "many/9"]), await left(), await B.delete(times(1000, (i) => `many/${i}`)), await left()];
});

probe("http-metadata", ({ B }) => {
  const headers = new Headers({ "content-type": "a/b", "content-language": "fr", "content-disposition": "attachment", "content-encoding": "br", "cache-control": "max-age=1", expires: "Wed, 21 Oct 2015 07:28:00 GMT", other: "x" });
  const cases = { all: HTTP, none: {}, headers, noHeaders: new Headers(), badDate: new Headers({ expires: "0x" }), zero: new Headers({ expires: "0" }), empty: { contentType: "" }, coerced: { contentType: 1, contentLanguage: null, other: 1 }, number: { cacheExpiry: 5000 }, epoch: { cacheExpiry: new Date(0) }, unicode: { contentDisposition: 'attachment; filename="é🌍"' } };
  return eachOf(cases, async (httpMetadata, label) => {
    const put = await B.put(`http/${label}`, "plain", { httpMetadata });
    const [got, written] = [await B.get(put.key), new Headers({ "content-type": "old", kept: "1" })];
    return [put.httpMetadata, got.httpMetadata, Object.keys(got.httpMetadata), got.writeHttpMetadata(written), [...written], (await got.blob()).type];
  });
});

probe("writing-http-metadata", async ({ B }) => {
  const put = await B.put("write-http", "x", { httpMetadata: HTTP });
  put.httpMetadata.contentType = "changed";
  const [listed] = (await B.list({ prefix: "write-http" })).objects;
  const written = (object, headers = new Headers()) => (object.writeHttpMetadata(headers), [...headers]);
  return attempts({ changed: () => written(put), listed: () => written(listed), none: () => put.writeHttpMetadata(), object: () => put.writeHttpMetadata({}) });
});

probe("custom-metadata", ({ B }) => {
  const cases = { plain: { b: "1", a: "2", A: "3", 7: "n" }, coerced: { n: 1, u: undefined, z: null, o: {} }, unicode: { "é🌍": "é🌍\n" }, empty: { "": "" }, most: { k: "v".repeat(8191) }, tooMuch: { k: "v".repeat(8192) }, wide: { k: "Ā".repeat(4096) }, latin: { k: "é".repeat(8191) }, inherited: Object.create({ a: "1" }), map: new Map([["a", "1"]]) };
  return eachOf(cases, async (customMetadata, label) => {
    const brief = (object) => Object.entries(object.customMetadata).map(([name, value]) => [name, value.slice(0, 20)]);
    return [brief(await B.put(`custom/${label}`, "x", { customMetadata })), brief(await B.head(`custom/${label}`))];
  });
});

probe("checksums", ({ B }) => eachOf({ md5: "MD5", sha1: "SHA-1", sha256: "SHA-256", sha384: "SHA-384", sha512: "SHA-512" }, async (name, field) => {
  const [right, large] = [await digest(bytes("abc"), name), pattern(MIB)];
  const put = async (value, data = "abc") => [(await B.put(`sums/${field}`, data, { [field]: value })).checksums.toJSON(), (await B.head(`sums/${field}`)).checksums[field].byteLength];
  const buffer = await crypto.subtle.digest(name, bytes("abc"));
  return attempts({
    hex: () => put(right), upper: () => put(right.toUpperCase()), buffer: () => put(buffer), view: () => put(new Uint8Array(buffer)), large: async () => put(await digest(large, name), large),
    wrong: () => put(right, "abd"), wrongLarge: () => put(right, pattern(MIB, 2)), kept: async () => (await B.head(`sums/${field}`)).size,
    short: () => put("ab"), shortBuffer: () => put(new ArrayBuffer(3)), notHex: () => put("z".repeat(right.length)), wide: () => put("é".repeat(right.length)),
    two: () => B.put("sums/two", "abc", { md5: "0".repeat(32), sha512: "", [field]: right }),
  });
}));

probe("storage-class", ({ B }) => eachOf({ standard: "Standard", infrequent: "InfrequentAccess" }, async (storageClass) => [(await B.put("class", "x", { storageClass })).storageClass, (await B.head("class")).storageClass]));

probe("customer-keys", async ({ B }) => {
  const upload = await B.createMultipartUpload("ssec");
  const keys = { hex: "ab".repeat(32), buffer: new ArrayBuffer(32), view: new Uint8Array(32), upper: "AB".repeat(32), short: "ab", shortBuffer: new ArrayBuffer(3), empty: "", number: 1, null: null, object: {} };
  return eachOf(keys, (ssecKey) => attempts({
    put: async () => (await B.put("ssec", "x", { ssecKey })).ssecKeyMd5,
    get: async () => (await B.get("ssec", { ssecKey })).text(),
    create: async () => (await B.createMultipartUpload("ssec", { ssecKey })).key,
    part: async () => (await upload.uploadPart(1, "x", { ssecKey })).partNumber,
  }));
});
