// RSA and the curves.
import { attempt, attempts, probe } from "../../lib/probe.js";
import { counting, each, exported, HASHES, hex, MESSAGE, shown, subtle, utf8 } from "./helpers.js";
import { keys, oaep, signatures } from "./vectors.json";

const SIGNING = ["sign", "verify"];
const DERIVING = ["deriveBits", undefined];
const rsa = (name, hash = "SHA-256") => ({ name, hash, modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1) });
const curve = (name, namedCurve) => ({ name, namedCurve, hash: "SHA-256" });

/** The algorithm, its private key, and the usages of the private and the public key. */
const KINDS = {
  pkcs1: [rsa("RSASSA-PKCS1-v1_5"), keys.RSA, SIGNING],
  pss: [rsa("RSA-PSS"), keys.RSA, SIGNING],
  oaep: [rsa("RSA-OAEP"), keys.RSA, ["decrypt", "encrypt"]],
  "ecdsa-256": [curve("ECDSA", "P-256"), keys["P-256"], SIGNING],
  "ecdsa-384": [curve("ECDSA", "P-384"), keys["P-384"], SIGNING],
  "ecdsa-521": [curve("ECDSA", "P-521"), keys["P-521"], SIGNING],
  "ecdh-256": [curve("ECDH", "P-256"), keys["P-256"], DERIVING],
  "ecdh-521": [curve("ECDH", "P-521"), keys["P-521"], DERIVING],
  ed25519: [{ name: "Ed25519" }, keys.Ed25519, SIGNING],
  "node-ed25519": [curve("NODE-ED25519", "NODE-ED25519"), keys.Ed25519, SIGNING],
  x25519: [{ name: "X25519" }, keys.X25519, DERIVING],
};

function load(kind, half, jwkChange = {}, algorithmChange = {}) {
  const [algorithm, jwk, usages] = KINDS[kind];
  const { kty, crv, x, y, n, e } = jwk;
  const data = half === "private" ? jwk : { kty, crv, x, y, n, e };
  const usage = usages[half === "private" ? 0 : 1];
  return subtle.importKey(
    "jwk",
    { ...data, ...jwkChange },
    { ...algorithm, ...algorithmChange },
    true,
    usage ? [usage] : [],
  );
}
const der = async (kind, half) => subtle.exportKey(half === "private" ? "pkcs8" : "spki", await load(kind, half));
const without = (...names) => Object.fromEntries(names.map((name) => [name, undefined]));

for (const [kind, [algorithm, , usages]] of Object.entries(KINDS)) {
  const uses = { private: [usages[0]], public: usages[1] ? [usages[1]] : [] };
  const forms = ["private", "public"].flatMap((half) =>
    ["jwk", "raw", "spki", "pkcs8", "pem"].map((format) => [half, format]),
  );
  probe(`${kind}-formats`, () =>
    attempts({
      ...each(forms, async ([half, format]) => {
        const key = await load(kind, half);
        const again = await subtle.importKey(format, await subtle.exportKey(format, key), algorithm, true, uses[half]);
        return [shown(again), await exported(format, again)];
      }),
      ...each([usages.filter(Boolean), uses.public, ["wrapKey"]], (wanted) =>
        subtle.generateKey(algorithm, false, wanted).then(shown),
      ),
    }),
  );
}

for (const kind of ["pkcs1", "oaep", "ecdsa-256", "ecdh-256", "ed25519", "x25519"]) {
  const [algorithm, , [usage]] = KINDS[kind];
  const changes = [
    { kty: "oct" },
    { use: "sig" },
    { use: "enc" },
    { key_ops: [] },
    { key_ops: [usage, usage] },
    { use: "sig", key_ops: [usage, "odd"] },
    { use: "enc", key_ops: [usage] },
    { oth: [] },
    { crv: "P-384" },
    ...["RS256", "PS256", "RS1", "ES256", "ES384", "EdDSA", "Ed25519"].map((alg) => ({ alg })),
  ];
  const importDer = (format, bytes) =>
    subtle.importKey(format, bytes, algorithm, true, format === "pkcs8" ? [usage] : []).then(shown);
  probe(`${kind}-bad-keys`, () =>
    attempts({
      ...each(changes, async (change) => (await load(kind, "private", change)).type),
      ...each(
        ["n", "e", "p", "crv", "x", "y", "d"],
        async (member) => (await load(kind, "private", without(member))).type,
      ),
      ...each([["spki"], ["pkcs8"], ["raw"]], ([format]) => importDer(format, counting(20))),
      ...each(kind.endsWith("25519") ? [] : [["pss"], ["ecdsa-384"]], async ([other]) =>
        importDer("spki", await der(other, "public")),
      ),
      trailing: async () => importDer("pkcs8", Uint8Array.of(...new Uint8Array(await der(kind, "private")), 0, 0)),
      noParameters: () => load(kind, "public", {}, without("hash", "namedCurve")).then(shown),
    }),
  );
}

probe("rsa-key-imported-as-ed25519", () =>
  attempt(async () => shown(await subtle.importKey("spki", await der("pss", "public"), "Ed25519", true, []))),
);

probe("curve-points", async () => {
  const raw = new Uint8Array(await subtle.exportKey("raw", await load("ecdsa-256", "public")));
  const point = async (bytes, usages = []) =>
    exported("raw", await subtle.importKey("raw", bytes, curve("ECDH", "p-256"), true, usages));
  return attempts({
    compressed: () => point(Uint8Array.of(2 + (raw[64] & 1), ...raw.subarray(1, 33))),
    offCurve: () => point(raw.with(64, raw[64] ^ 1)),
    infinity: () => point(Uint8Array.of(0)),
    withUsage: () => point(raw, ["deriveBits"]),
    ...each([{ x: "AQ" }, { x: "_".repeat(43) }, { d: "AQ" }, { d: "AA" }, { d: "_".repeat(43) }], (change) =>
      load("ecdsa-256", "private", change),
    ),
    ...each([[{ x: "AQ" }], [{ d: "AQ" }], [{ x: keys.X25519.x }]], async ([change]) =>
      exported("jwk", await load("ed25519", "private", change)),
    ),
    unknown: () => subtle.generateKey(curve("ECDSA", "P-224"), true, ["sign"]),
    nodeCurve: () => subtle.generateKey(curve("NODE-ED25519", "Ed25519"), true, ["sign"]),
  });
});

async function signed(kind, params, algorithmChange) {
  const algorithm = { ...KINDS[kind][0], ...params };
  const signature = await subtle.sign(algorithm, await load(kind, "private", {}, algorithmChange), MESSAGE);
  const key = await load(kind, "public", {}, algorithmChange);
  const checks = [
    await subtle.verify(algorithm, key, signature, MESSAGE),
    await subtle.verify(algorithm, key, signature, utf8("other")),
  ];
  return [kind.startsWith("ecdsa") || params?.saltLength ? signature.byteLength : hex(signature), checks];
}
const verified = async (kind, signature, params) =>
  subtle.verify({ ...KINDS[kind][0], ...params }, await load(kind, "public"), signature, MESSAGE);

probe("signatures", () =>
  attempts({
    ...each(HASHES, (hash) => signed("pkcs1", {}, { hash })),
    ...each([{ saltLength: 0 }, { saltLength: 94 }, { saltLength: 95 }, { saltLength: -1 }, {}], (params) =>
      signed("pss", params),
    ),
    ...each(["ecdsa-256", "ecdsa-384", "ecdsa-521", "ed25519", "node-ed25519"], signed),
    ...each([["SHA-1"], ["SHA-512"], []], ([hash]) => signed("ecdsa-384", { hash })),
    ...each([256, 384, 521], (bits) => verified(`ecdsa-${bits}`, Uint8Array.fromHex(signatures[`P-${bits}`]))),
    ...each([[20], [21], [1000], [undefined]], ([saltLength]) =>
      verified("pss", Uint8Array.fromHex(signatures.PSS), { saltLength }),
    ),
    ...each(
      ["pkcs1", "ecdsa-256", "ed25519"].flatMap((kind) => [0, 64].map((length) => [kind, length])),
      ([kind, length]) => verified(kind, new Uint8Array(length)),
    ),
    withoutFactors: async () =>
      hex(
        await subtle.sign(KINDS.pkcs1[0], await load("pkcs1", "private", without("p", "q", "dp", "dq", "qi")), MESSAGE),
      ),
  }),
);

probe("rsa-oaep", async () => {
  const [privateKey, publicKey] = [await load("oaep", "private"), await load("oaep", "public")];
  const open = (sealed, label) =>
    subtle.decrypt({ name: "RSA-OAEP", label: label && utf8(label) }, privateKey, sealed).then(hex);
  return attempts({
    ...each([0, 62, 63], async (length) => open(await subtle.encrypt("RSA-OAEP", publicKey, counting(length)))),
    ...each(["label", "other"], (label) => open(Uint8Array.fromHex(oaep), label)),
    short: () => open(counting(5)),
  });
});

probe("rsa-sizes", () => {
  const generate = (change) =>
    subtle.generateKey({ ...rsa("RSA-PSS"), ...change }, true, ["sign"]).then(({ publicKey }) => shown(publicKey));
  return attempts({
    ...each([0, 128, 512, 1001, 1032, 20_000], (modulusLength) => generate({ modulusLength })),
    ...each([[3], [0, 1, 0, 1], [17], [1, 0, 0, 0, 1], []], (bytes) =>
      generate({ publicExponent: Uint8Array.from(bytes) }),
    ),
    ...each(["publicExponent", "hash", "modulusLength"], (field) => generate(without(field))),
    ...each([{ e: "EQ" }, { e: "BQ" }, { e: "AQ" }, { n: "AQAB" }, { n: `AAAA${keys.RSA.n}` }], (change) =>
      load("pss", "public", change).then(shown),
    ),
  });
});

probe("rsa-raw", async () => {
  const key = await load("pkcs1", "private", {}, { name: "RSA-RAW" });
  return attempts({
    key: () => shown(key),
    ...each([128, 5, 129], (length) => subtle.sign("RSA-RAW", key, counting(length)).then(hex)),
    tooGreat: () => subtle.sign("RSA-RAW", key, new Uint8Array(128).fill(255)),
    public: () => load("pkcs1", "public", {}, { name: "RSA-RAW" }),
  });
});

for (const kind of ["ecdh-256", "ecdh-521", "x25519"]) {
  probe(`${kind}-agreement`, async () => {
    const [algorithm] = KINDS[kind];
    const key = await load(kind, "private");
    const agree = async (peer, bits) => hex(await subtle.deriveBits({ ...algorithm, public: await peer }, key, bits));
    return attempts({
      ...each([null, 0, 13, 128, 600], (bits) => agree(load(kind, "public"), bits)),
      ...each(["ecdh-256", "x25519", "ecdsa-256", "ed25519", "pss"], (other) => agree(load(other, "public"))),
      noPeer: () => agree(undefined),
      privatePeer: () => agree(key),
      async bothSides() {
        const other = await subtle.generateKey(algorithm, false, ["deriveKey"]);
        const derived = await subtle.deriveKey(
          { ...algorithm, public: await load(kind, "public") },
          other.privateKey,
          { name: "AES-KW", length: 256 },
          true,
          ["wrapKey"],
        );
        return (await exported("raw", derived)) === (await agree(other.publicKey, 256));
      },
    });
  });
}
