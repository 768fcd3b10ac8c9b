// Serialization and WebCrypto before `enhanced_error_serialization` and `strict_crypto_checks`.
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
