// WebCrypto: results that must be equal to the byte, and the errors.
import { attempt, attempts, probe, times, worker } from "../../lib/probe.js";
import "./asymmetric.js";
import { counting, each, HASHES, hex, MESSAGE, subtle } from "./helpers.js";
import "./symmetric.js";

export default worker;

const hmacKey = () => subtle.importKey("raw", counting(8), { name: "HMAC", hash: "SHA-1" }, true, ["sign"]);

probe("shapes", async () => {
  const members = (object) =>
    Object.entries(Object.getOwnPropertyDescriptors(object))
      .map(([name, { enumerable, value }]) => `${name} ${enumerable} ${typeof value}`)
      .sort();
  const key = await hmacKey();
  return {
    members: [
      Crypto.prototype,
      SubtleCrypto.prototype,
      CryptoKey.prototype,
      crypto.DigestStream.prototype,
      key,
      crypto,
    ].map(members),
    key: Object.getOwnPropertyDescriptor(key, "type"),
    tags: [crypto, subtle, key].map(String),
    constructors: await attempts({
      crypto: () => new Crypto(),
      subtle: () => new SubtleCrypto(),
      key: () => new CryptoKey(),
    }),
    cloned: await attempt(() => structuredClone(key)),
    global: typeof DigestStream,
  };
});

probe("arguments", async () => {
  const key = await hmacKey();
  return attempts({
    noArguments: () => subtle.digest(),
    text: () => subtle.digest("SHA-1", "abc"),
    noName: () => subtle.digest({}, MESSAGE),
    nullAlgorithm: () => subtle.digest(null, MESSAGE),
    undefinedAlgorithm: () => subtle.digest(undefined, MESSAGE),
    numberAlgorithm: () => subtle.digest(5, MESSAGE),
    notAKey: () => subtle.sign("HMAC", {}, MESSAGE),
    signText: () => subtle.sign("HMAC", key, "abc"),
    signNoName: () => subtle.sign({}, key, MESSAGE),
    signNull: () => subtle.sign(null, key, MESSAGE),
    otherAlgorithm: () => subtle.sign("ECDSA", key, MESSAGE),
    otherUsage: () => subtle.verify("hmac", key, MESSAGE, MESSAGE),
    textIv: () => subtle.encrypt({ name: "AES-GCM", iv: "abc" }, key, MESSAGE),
    nullIv: () => subtle.encrypt({ name: "AES-GCM", iv: null }, key, MESSAGE),
    hugeLength: () => subtle.generateKey({ name: "AES-GCM", length: 2 ** 32 }, true, ["encrypt"]),
    nullHash: () => subtle.generateKey({ name: "HMAC", hash: null }, true, ["sign"]),
    emptyHash: () => subtle.generateKey({ name: "HMAC", hash: {} }, true, ["sign"]),
    peerNotAKey: () => subtle.deriveBits({ name: "ECDH", public: {} }, key, 8),
    usagesNotAList: () => subtle.generateKey("HMAC", true, "sign"),
    usagesAsSet: () => subtle.generateKey("HMAC", true, new Set(["sign"])),
    noUsages: () => subtle.importKey("raw", MESSAGE, "HKDF", false),
    textKey: () => subtle.importKey("raw", "secret", "HKDF", false, ["deriveBits"]),
    undefinedKey: () => subtle.importKey("raw", undefined, "HKDF", false, ["deriveBits"]),
    arrayKey: () => subtle.importKey("raw", [1], "HKDF", false, ["deriveBits"]),
    jwkAsRaw: () => subtle.importKey("raw", { kty: "oct" }, "HKDF", false, ["deriveBits"]),
    bytesAsJwk: () => subtle.importKey("jwk", MESSAGE, "HKDF", false, ["deriveBits"]),
    noKeyType: () => subtle.importKey("jwk", {}, "AES-GCM", false, ["encrypt"]),
    textKeyOps: () => subtle.importKey("jwk", { kty: "oct", key_ops: "sign" }, "AES-GCM", false, ["encrypt"]),
    format: () => subtle.importKey("pem", MESSAGE, "HKDF", false, ["deriveBits"]),
    newerFormat: () => subtle.importKey("raw-secret", MESSAGE, "HKDF", false, ["deriveBits"]),
    newerExport: () => subtle.exportKey("raw-secret", key),
    importUnknown: () => subtle.importKey("raw", MESSAGE, "ChaCha20-Poly1305", false, []),
    generateUnknown: () => subtle.generateKey("HKDF", false, []),
    compareText: () => subtle.timingSafeEqual("a", "a"),
    unbound: () => subtle.digest.call(undefined, "SHA-1", MESSAGE),
  });
});

const atStartup = attempts({
  values: () => crypto.getRandomValues(new Uint8Array(1)),
  aes: () => subtle.generateKey({ name: "AES-GCM", length: 128 }, true, ["encrypt"]),
});
probe("global-scope", () => atStartup);

probe("random-values", () =>
  attempts({
    floats: () => crypto.getRandomValues(new Float32Array(1)),
    dataView: () => crypto.getRandomValues(new DataView(new ArrayBuffer(1))),
    buffer: () => crypto.getRandomValues(new ArrayBuffer(1)),
    tooMany: () => crypto.getRandomValues(new Uint32Array(16385)),
    unbound: () => crypto.getRandomValues.call(undefined, new Uint8Array(0)),
    unboundUuid: () => crypto.randomUUID.call(undefined).length,
    ...each([0, 16, 256, 300, 65536], (length) => {
      const whole = new Uint8Array(length + 2);
      const view = whole.subarray(1, -1);
      return [crypto.getRandomValues(view) === view, whole[0], whole.at(-1), view.some(Boolean)];
    }),
  }),
);

probe("uuids", () => {
  const uuids = times(2000, () => crypto.randomUUID());
  return [
    new Set(uuids).size,
    uuids.every((uuid) => /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(uuid)),
  ];
});

probe("digests", () =>
  attempts({
    ...each([...HASHES, { name: "sha-1" }, "SHA-224", "SHA256", "SHA3-256", "crc32"], (name) =>
      subtle.digest(name, MESSAGE).then(hex),
    ),
    empty: () => subtle.digest("MD5", new ArrayBuffer(0)).then(hex),
    part: () => subtle.digest("MD5", new DataView(counting(9).buffer, 2, 3)).then(hex),
    shared: () => subtle.digest("MD5", new Uint8Array(new SharedArrayBuffer(3))).then(hex),
    sharedBuffer: () => subtle.digest("MD5", new SharedArrayBuffer(3)).then(hex),
    resizable: () => subtle.digest("MD5", new ArrayBuffer(3, { maxByteLength: 8 })).then(hex),
  }),
);

async function streamed(chunks, ...options) {
  const stream = new crypto.DigestStream(...options);
  const writer = stream.getWriter();
  for (const chunk of chunks) await writer.write(chunk);
  await writer.close();
  return [hex(await stream.digest), stream.bytesWritten];
}

async function interrupted(interrupt) {
  const stream = new crypto.DigestStream("MD5");
  await interrupt(stream);
  return attempts({ write: () => stream.getWriter().write(MESSAGE), digest: () => stream.digest });
}

probe("digest-streams", () =>
  attempts({
    ...each([...HASHES, "crc32", "crc32c", "crc64nvme", "CRC32"], (name) =>
      streamed([MESSAGE, "", "é", counting(5000).buffer], name),
    ),
    nothing: () => streamed([], { name: "sha-1" }),
    noAlgorithm: () => new crypto.DigestStream(),
    number: () => streamed([5], "MD5"),
    ...each([undefined, {}, { toWellFormed: true }, 5], (options) => streamed(["a\ud800b"], "MD5", options)),
    ...each([[{}], [{ toWellFormed: true }]], ([options]) => streamed(["\ud83d", "\ude00", "\ud83d"], "MD5", options)),
    aborted: () => interrupted((stream) => stream.abort(new RangeError("stop"))),
    disposed: () => interrupted((stream) => stream[Symbol.dispose]()),
  }),
);
