// AES, HMAC and key derivation.
import { attempts, probe } from "../../lib/probe.js";
import { counting, each, exported, HASHES, hex, MESSAGE, shown, subtle } from "./helpers.js";

const WRAPPING = ["wrapKey", "unwrapKey"];
const aes = (name, bytes = 16) =>
  subtle.importKey(
    "raw",
    counting(bytes),
    name,
    true,
    name === "AES-KW" ? WRAPPING : ["decrypt", "encrypt", ...WRAPPING],
  );
const hmac = (hash, secret = counting(20), length = undefined) =>
  subtle.importKey("raw", secret, { name: "HMAC", hash, length }, true, ["verify", "sign"]);

async function roundTrip(algorithm, data = counting(40), keyBytes = 16) {
  const key = await aes(algorithm.name, keyBytes);
  const sealed = await subtle.encrypt(algorithm, key, data);
  return [hex(sealed), hex(await subtle.decrypt(algorithm, key, sealed)) === hex(data)];
}
const decrypted = async (algorithm, length) =>
  hex(await subtle.decrypt(algorithm, await aes(algorithm.name), counting(length)));

const GCM = { name: "AES-GCM", iv: counting(12) };
probe("aes-gcm", () =>
  attempts({
    ...each([16, 24, 32], (keyBytes) => roundTrip({ ...GCM, additionalData: MESSAGE }, MESSAGE, keyBytes)),
    ...each([{ tagLength: 32 }, { tagLength: 104 }, { tagLength: 8 }, { iv: undefined }], (extra) =>
      roundTrip({ ...GCM, ...extra }),
    ),
    ...each([[0], [1], [100]], ([length]) => roundTrip({ ...GCM, iv: counting(length) })),
    ...each([{ damaged: 3 }, { damaged: 16 }, { damaged: 30 }], ({ damaged }) => decrypted(GCM, damaged)),
    empty: () => roundTrip(GCM, counting(0)),
  }),
);

const CBC = { name: "AES-CBC", iv: counting(16) };
probe("aes-cbc", () =>
  attempts({
    ...each([0, 15, 16, 33], (length) => roundTrip(CBC, counting(length), 24)),
    ...each([[0], [5], [32], [37]], ([length]) => decrypted(CBC, length)),
    shortIv: () => roundTrip({ ...CBC, iv: counting(12) }),
    shortIvToDecrypt: () => decrypted({ ...CBC, iv: counting(12) }, 16),
  }),
);

const CTR = { name: "AES-CTR", counter: new Uint8Array(16).fill(255) };
probe("aes-ctr", () =>
  attempts({
    ...each([0, 1, 2, 13, 64, 128, 129], (length) => roundTrip({ ...CTR, length })),
    noLength: () => roundTrip(CTR),
    noCounter: () => roundTrip({ name: "AES-CTR" }),
    shortCounter: () => roundTrip({ ...CTR, counter: counting(8) }),
  }),
);

probe("aes-keys", () => {
  const jwk = { kty: "oct", k: "AAECAwQFBgcICQoLDA0ODw" };
  const changes = [
    {},
    { kty: "RSA" },
    { k: null },
    { k: "AAEC" },
    { k: `${jwk.k}==` },
    { k: `${jwk.k}=` },
    { k: `!${jwk.k}` },
    { k: `${jwk.k}AAA` },
    { k: "+/+/-_-_BgcICQoLDA0ODw" },
    { alg: "A128CBC" },
    { use: "sig" },
    { key_ops: ["encrypt", "encrypt"] },
    { key_ops: [] },
    { ext: false },
  ];
  return attempts({
    ...each(changes, async (change) =>
      exported("raw", await subtle.importKey("jwk", { ...jwk, ...change }, "aes-gcm", true, ["encrypt"])),
    ),
    ...each(["raw", "jwk", "spki"], async (format) => exported(format, await aes("AES-KW"))),
    ...each([192, 100, null], (length) =>
      subtle.generateKey({ name: "aes-ctr", length }, false, ["decrypt"]).then(shown),
    ),
    ...each([[], ["sign"], ["nonsense"]], (usages) =>
      subtle.generateKey({ name: "AES-GCM", length: 128 }, true, usages),
    ),
    noSecret: () => subtle.importKey("jwk", { kty: "oct" }, "AES-GCM", true, ["encrypt"]),
    short: () => aes("AES-GCM", 5),
    pkcs8: () => subtle.importKey("pkcs8", MESSAGE, "AES-GCM", true, ["encrypt"]),
    locked: async () => subtle.exportKey("raw", await subtle.importKey("jwk", jwk, "AES-GCM", false, ["encrypt"])),
    async ownsItsBytes() {
      const secret = counting(16);
      const key = await subtle.importKey("raw", secret, "AES-GCM", true, ["encrypt"]);
      secret.fill(0);
      new Uint8Array(await subtle.exportKey("raw", key)).fill(0);
      return exported("raw", key);
    },
  });
});

probe("wrapping", async () => {
  const unwrap = async (format, wrapped, algorithm) =>
    subtle.unwrapKey(format, wrapped, await aes(algorithm.name), algorithm, { name: "HMAC", hash: "SHA-1" }, true, [
      "sign",
    ]);
  const wrapAndUnwrap = async (format, algorithm, bytes) => {
    const wrapped = await subtle.wrapKey(
      format,
      await hmac("SHA-1", counting(bytes)),
      await aes(algorithm.name),
      algorithm,
    );
    return [hex(wrapped), await exported("raw", await unwrap(format, wrapped, algorithm))];
  };
  const KW = { name: "AES-KW" };
  const sealed = async (text) => subtle.encrypt(GCM, await aes("AES-GCM"), new TextEncoder().encode(text));
  return attempts({
    ...each([24, 8, 20], (bytes) => wrapAndUnwrap("raw", KW, bytes)),
    ...each([[24], [16], [25]], ([bytes]) => unwrap("raw", counting(bytes), KW)),
    ...each(["{", "5", "{}"], async (text) => unwrap("jwk", await sealed(text), GCM)),
    jwk: () => wrapAndUnwrap("jwk", GCM, 20),
    jwkUnpadded: () => wrapAndUnwrap("jwk", KW, 21),
  });
});

probe("hmac", async () => {
  const key = await hmac("SHA-256");
  const mac = await subtle.sign("HMAC", key, MESSAGE);
  const fromJwk = (change, hash = "SHA-256") =>
    subtle.importKey("jwk", { kty: "oct", k: "AAEC", ...change }, { name: "HMAC", hash }, true, ["sign"]).then(shown);
  return attempts({
    ...each(HASHES, async (hash) => hex(await subtle.sign("HMAC", await hmac(hash, counting(200)), MESSAGE))),
    ...each([32, 31, 0], (length) => subtle.verify("HMAC", key, mac.slice(0, length), MESSAGE)),
    ...each([[12], [8], [17], [0]], async ([bits]) =>
      exported("raw", await hmac("SHA-1", Uint8Array.of(255, 255), bits)),
    ),
    ...each([{ alg: "HS256" }, { alg: "HS1" }, { kty: "EC" }, { use: "enc" }, { key_ops: [] }, { k: "" }], fromJwk),
    ...each(
      [
        ["SHA-384", "jwk"],
        ["MD5", "jwk"],
        ["MD5", "spki"],
      ],
      async ([hash, format]) => exported(format, await hmac(hash)),
    ),
    ...each([{ hash: "sha-512" }, { hash: "SHA-1", length: 9 }, { hash: "SHA-1", length: 0 }, {}], (algorithm) =>
      subtle.generateKey({ name: "HMAC", ...algorithm }, true, ["sign"]).then(shown),
    ),
    lowerCaseHash: () => fromJwk({ alg: "HS256" }, "sha-256"),
    emptySecret: () => hmac("SHA-1", counting(0)),
    longSecret: () => hmac("SHA-1", counting(10_000)).then(shown),
  });
});

for (const name of ["HKDF", "PBKDF2"]) {
  probe(name.toLowerCase(), async () => {
    const load = (secret) => subtle.importKey("raw", secret, name, false, ["deriveBits", "deriveKey"]);
    const key = await load(MESSAGE);
    const algorithm = { name, hash: "SHA-256", salt: counting(4), info: counting(2), iterations: 10 };
    const targets = [
      { name: "AES-GCM", length: 256 },
      { name: "AES-GCM", length: 8 },
      "AES-GCM",
      { name: "HMAC", hash: "SHA-384" },
      { name: "HMAC", hash: "SHA-1", length: 0 },
      "HMAC",
      "HKDF",
      "ECDSA",
    ];
    return attempts({
      ...each(HASHES, (hash) => subtle.deriveBits({ ...algorithm, hash }, key, 400).then(hex)),
      ...each([0, 7, -8, null, 8 * 32 * 256], (bits) => subtle.deriveBits(algorithm, key, bits).then(hex)),
      ...each([["hash"], ["salt"], ["info"], ["iterations"]], ([field]) =>
        subtle.deriveBits({ ...algorithm, [field]: undefined }, key, 8).then(hex),
      ),
      ...each(targets, async (target) =>
        exported(
          "jwk",
          await subtle.deriveKey(algorithm, key, target, true, [target.name === "HMAC" ? "sign" : "encrypt"]),
        ),
      ),
      key: () => shown(key),
      noIterations: () => subtle.deriveBits({ ...algorithm, iterations: 0 }, key, 8).then(hex),
      emptySecret: async () =>
        hex(await subtle.deriveBits({ ...algorithm, salt: counting(0) }, await load(counting(0)), 64)),
      extractable: () => subtle.importKey("raw", MESSAGE, name, true, ["deriveBits"]),
      jwk: () => subtle.importKey("jwk", { kty: "oct" }, name, false, ["deriveBits"]),
    });
  });
}
