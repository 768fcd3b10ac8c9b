// node:crypto: results that must be equal to the byte, and the errors.
import { Buffer } from "node:buffer";
import crypto, * as named from "node:crypto";
import { Transform } from "node:stream";
import { promisify } from "node:util";
import { probe, times, worker } from "../../lib/probe.js";
import "./ciphers.js";
import { counting, forEach, MESSAGE, outcomes, through } from "./helpers.js";
import "./keys.js";

export default worker;

probe("exports", () => ({
  members: Object.keys(crypto)
    .sort()
    .map((name) => `${name} ${typeof crypto[name]} ${name in named}`),
  constants: Object.getOwnPropertyNames(crypto.constants)
    .sort()
    .map((name) => `${name} ${crypto.constants[name]}`),
  lists: [crypto.getHashes(), crypto.getCurves()],
  shared: [crypto.webcrypto === globalThis.crypto, crypto.subtle === globalThis.crypto.subtle, crypto.getFips()],
}));

probe("hash-names", () =>
  forEach([...crypto.getHashes(), "SHA256", "sha512-256", "Sha256", "SHA-256", "sha3-256", "ripemd160"], (name) =>
    crypto.createHash(name).update(MESSAGE).digest("base64"),
  ),
);

probe("hash", () => {
  const begun = () => crypto.createHash("sha1").update("é\ud800");
  const finished = (hash) => (hash.digest(), hash);
  return outcomes({
    text: () => begun().digest(),
    encodings: () =>
      begun()
        .update("ff00", "hex")
        .update("é", "latin1")
        .update(new Uint16Array([1, 2]))
        .digest("base64url"),
    copy() {
      const original = begun();
      return [original.copy().update("more").digest("hex"), original.digest("hex")];
    },
    oneShot: () => [crypto.hash("md5", "text"), crypto.hash("md5", MESSAGE, "buffer")],
    withoutNew: () => crypto.Hash("md5") instanceof crypto.Hash,
    isStream: () => [begun() instanceof Transform, begun().writable, begun().readable],
    stream: () => through(crypto.createHash("sha256"), "one", MESSAGE),
    async digestAfterStream() {
      const hash = crypto.createHash("md5");
      return [await through(hash, "one"), hash.digest()];
    },
    read() {
      const hash = crypto.createHash("md5").setEncoding("hex");
      hash.end("one");
      return hash.read();
    },
    twice: () => finished(begun()).digest(),
    updateLate: () => finished(begun()).update("x"),
    copyLate: () => finished(begun()).copy(),
    number: () => begun().update(1),
    arrayBuffer: () => begun().update(new ArrayBuffer(1)),
    noName: () => crypto.createHash(),
    outputLength: () => crypto.createHash("sha256", { outputLength: 3 }),
  });
});

probe("hmac", () => {
  const mac = (key, options) => crypto.createHmac("sha256", key, options).update(MESSAGE).digest("hex");
  const hashed = { name: "HMAC", hash: "SHA-1" };
  return outcomes({
    keys: () => ["", "key", counting(200), new ArrayBuffer(3), crypto.createSecretKey("key")].map((key) => mac(key)),
    encodedKey: () => mac("ff", { encoding: "hex" }),
    cryptoKey: async () => mac(await crypto.subtle.importKey("raw", counting(8), hashed, false, ["sign"])),
    stream: () => through(crypto.createHmac("md5", "key"), "one", MESSAGE),
    twice() {
      const hmac = crypto.createHmac("sha1", "key");
      return [hmac.digest(), hmac.digest(), hmac.digest("hex")];
    },
    noKey: () => mac(undefined),
    publicKey: () => mac(crypto.generateKeyPairSync("ed25519").publicKey),
    unknown: () => crypto.createHmac("sha0", "key"),
  });
});

probe("derivation", () =>
  outcomes({
    pbkdf2: () => crypto.pbkdf2Sync("password", "salt", 10, 40, "sha256"),
    pbkdf2Later: () => promisify(crypto.pbkdf2)("", counting(3), 1, 8, "sha1"),
    pbkdf2NoDigest: () => crypto.pbkdf2("a", "b", 1, 8, () => {}),
    pbkdf2NoIterations: () => crypto.pbkdf2Sync("a", "b", 0, 8, "sha1"),
    pbkdf2Long: () => crypto.pbkdf2Sync("a", "b", 1, 5101, "sha1"),
    pbkdf2Unknown: () => promisify(crypto.pbkdf2)("a", "b", 1, 8, "sha0"),
    hkdf: () => crypto.hkdfSync("sha512", crypto.createSecretKey("key"), "salt", "info", 20),
    hkdfLater: () => promisify(crypto.hkdf)("sha1", "key", "", "", 8),
    hkdfInfo: () => crypto.hkdfSync("sha1", "key", "", Buffer.alloc(1025), 8),
    hkdfKey: () => crypto.hkdfSync("sha1", 1, "", "", 8),
    scrypt: () => crypto.scryptSync("password", "salt", 24, { cost: 64, r: 2, parallelization: 3 }),
    scryptLater: () => promisify(crypto.scrypt)("password", "salt", 8),
    scryptOdd: () => crypto.scryptSync("a", "b", 8, { N: 3 }),
    scryptMemory: () => crypto.scryptSync("a", "b", 8, { N: 65536 }),
    scryptCost: () => crypto.scryptSync("a", "b", 8, { N: 2, p: 1 << 21 }),
    scryptBothNames: () => crypto.scryptSync("a", "b", 8, { N: 2, cost: 2 }),
    scryptNoCallback: () => crypto.scrypt("a", "b", 8),
  }),
);

probe("random", () =>
  outcomes({
    bytes: async () => [crypto.randomBytes(0), (await promisify(crypto.randomBytes)(5)).length],
    tooMany: () => crypto.randomBytes(65537),
    negative: () => crypto.randomBytes(-1),
    fill() {
      const target = Buffer.alloc(40);
      const filled = crypto.randomFillSync(target, 4, 32);
      return [filled.length, filled.some(Boolean), target.subarray(0, 4), target.subarray(36)];
    },
    fillLater: async () => (await promisify(crypto.randomFill)(Buffer.alloc(40), 8)).subarray(0, 8),
    fillPast: () => crypto.randomFillSync(Buffer.alloc(4), 2, 3),
    integers: () => [...new Set(times(400, () => crypto.randomInt(-1, 2)))].sort(),
    integerLater: () => promisify(crypto.randomInt)(1),
    emptyRange: () => crypto.randomInt(3, 3),
    wideRange: () => crypto.randomInt(2 ** 48),
    uuid: () => crypto.randomUUID().length,
    equal: () => [crypto.timingSafeEqual(MESSAGE, MESSAGE), crypto.timingSafeEqual(counting(2), Buffer.alloc(2))],
    unequalLengths: () => crypto.timingSafeEqual(MESSAGE, counting(1)),
  }),
);

probe("primes", () =>
  outcomes({
    check: () => [0n, 1n, 2n, 561n, 2n ** 127n - 1n, counting(4)].map((number) => crypto.checkPrimeSync(number)),
    checkLater: () => promisify(crypto.checkPrime)(97n),
    bits: () => crypto.generatePrimeSync(65, { bigint: true }).toString(2).length,
    safe: () => crypto.checkPrimeSync(crypto.generatePrimeSync(32, { bigint: true, safe: true }) / 2n),
    remainder: () => crypto.generatePrimeSync(32, { bigint: true, add: 12n, rem: 11n }) % 12n,
    later: async () => (await promisify(crypto.generatePrime)(16)).byteLength,
    otherRemainder: () => crypto.generatePrimeSync(32, { add: 6n, rem: 3n }),
    oneBit: () => crypto.generatePrimeSync(1),
    huge: () => crypto.generatePrimeSync(8193),
    negative: () => crypto.checkPrimeSync(-1n),
  }),
);
