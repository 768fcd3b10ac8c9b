// Serialization and WebCrypto under other flags: before `enhanced_error_serialization` and `strict_crypto_checks`, and
// with `webcrypto_ed25519_spec_verify`.
import { attempts, inside, probe, Runner, worker } from "../../lib/probe.js";

export default worker;
export class Host extends Runner {}

function copiedErrors(copy) {
  const summary = (error) => [
    error.constructor.name,
    error.message,
    error.cause,
    error.code,
    error.stack,
    Object.keys(error),
  ];
  const copied = (error, properties) => () => summary(copy(Object.assign(error, { stack: "trace" }, properties)));
  return attempts({
    standard: copied(new RangeError("far", { cause: [1] }), { code: 7 }),
    renamed: copied(new TypeError("odd"), { name: "Odd" }),
    aggregate: copied(new AggregateError([], "many")),
    bare: copied(new Error(), { stack: 1 }),
    cyclic() {
      const error = new Error("loop");
      error.cause = error;
      const result = copy(error);
      return result.cause === result;
    },
  });
}

probe("cloned-errors", () => copiedErrors(structuredClone));
inside("stored-errors", ({ kv }) => copiedErrors((value) => (kv.put("key", value), kv.get("key"))));

probe("lenient-keys", () =>
  attempts({
    async rsa() {
      const algorithm = { name: "RSA-PSS", hash: "SHA-1", modulusLength: 1032, publicExponent: Uint8Array.of(3) };
      return (await crypto.subtle.generateKey(algorithm, true, ["sign"])).publicKey.algorithm;
    },
    async ecdh() {
      const algorithm = { name: "ECDH", namedCurve: "P-256" };
      const { publicKey } = await crypto.subtle.generateKey(algorithm, true, ["deriveBits"]);
      const raw = await crypto.subtle.exportKey("raw", publicKey);
      return (await crypto.subtle.importKey("raw", raw, algorithm, true, ["deriveBits"])).usages;
    },
  }),
);

probe("strict-ed25519", async () => {
  const { subtle } = crypto;
  const { privateKey, publicKey } = await subtle.generateKey("Ed25519", false, ["sign", "verify"]);
  const identity = new Uint8Array(32).with(0, 1);
  const weakKey = await subtle.importKey("raw", identity, "Ed25519", false, ["verify"]);
  return attempts({
    good: async () => subtle.verify("Ed25519", publicKey, await subtle.sign("Ed25519", privateKey, identity), identity),
    short: () => subtle.verify("Ed25519", publicKey, identity, identity),
    smallOrder: () => subtle.verify("Ed25519", weakKey, new Uint8Array(64).with(0, 1), identity),
  });
});
