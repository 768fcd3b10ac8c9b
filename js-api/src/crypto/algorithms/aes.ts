// AES-GCM, AES-CBC, AES-CTR and AES-KW.
import { raise } from "../../core/conversions.ts";
import { type Bytes, concatBytes, copyBytes } from "../../web/bytes.ts";
import type { JsonWebKey, Params } from "../arguments.ts";
import { decodeMember, encodeMember } from "../base64url.ts";
import type { Algorithm, KeyRequest, SecretKey } from "../crypto-key.ts";
import { dataError, failsAs, missingField, notSupported, operationError, orThrow } from "../errors.ts";
import { NO_BYTES, ops } from "../ops.ts";
import { fillRandom } from "../random.ts";
import { checkUsages, Usage } from "../usages.ts";

const KEY_BITS = [128, 192, 256];
const TAG_BITS = [32, 64, 96, 104, 112, 120, 128];
const BLOCK_BYTES = 16;

function cipherNames(mode: string): Readonly<Record<number, string>> {
  return Object.fromEntries(KEY_BITS.map((bits) => [bits / 8, `aes-${bits}-${mode}`]));
}

/** By the key's length in bytes. */
const GCM_NAMES = cipherNames("gcm");
const CBC_NAMES = cipherNames("cbc");
const CTR_NAMES = cipherNames("ctr");

function checkImportedLength(secret: Bytes): Bytes {
  if (KEY_BITS.includes(secret.length * 8)) return secret;
  throw dataError(`Imported AES key length must be 128, 192, or 256 bits but provided ${secret.length * 8}.`);
}

function readJwk({ kty, k, alg, use, key_ops }: JsonWebKey, mode: string, { usages }: KeyRequest): Bytes {
  if (kty !== "oct") {
    throw dataError(
      'Symmetric "jwk" key import requires a JSON Web Key with Key Type parameter "kty" equal to "oct" ' +
        `(encountered "${kty}").`,
    );
  }
  const secret = checkImportedLength(
    decodeMember(k, 'Symmetric "jwk" key import requires a base64Url encoding of the key.'),
  );
  const expected = `A${secret.length * 8}${mode}`;
  if (alg !== undefined && alg !== expected) {
    throw dataError(`Symmetric "jwk" key contains invalid "alg" value "${alg}", expected "${expected}".`);
  }
  if (usages.length > 0 && use !== undefined && use !== "enc") {
    throw dataError(`Symmetric "jwk" key must have a "use" of "enc", not "${use}".`);
  }
  if (key_ops === undefined) return secret;
  const repeated = key_ops.toSorted().find((name, at, sorted) => name === sorted[at + 1]);
  if (repeated !== undefined)
    throw dataError(`Symmetric "jwk" key contains duplicate value "${repeated}", in "key_op".`);
  const absent = usages.find((name) => !key_ops.includes(name));
  if (absent !== undefined) throw dataError(`"jwk" key missing usage "${absent}", in "key_ops".`);
  return secret;
}

function aes(mode: string, allowed: Usage, crypt: Algorithm<Bytes>["crypt"]): Algorithm<Bytes> {
  const name = `AES-${mode}`;
  const toKey = (material: Bytes, extractable: boolean, usages: Usage): SecretKey => {
    return { algorithm, type: "secret", extractable, usages, material, details: { length: material.length * 8 } };
  };
  const algorithm: Algorithm<Bytes> = {
    name,
    crypt,
    generate(request) {
      const usages = checkUsages("generate", name, request.usages, allowed);
      const bits = request.params.length ?? missingField("length");
      if (!KEY_BITS.includes(bits)) {
        throw operationError(`Generated AES key length must be 128, 192, or 256 bits but requested ${bits}.`);
      }
      return [toKey(fillRandom(new Uint8Array(bits / 8)), request.extractable, usages)];
    },
    import(data, request) {
      const usages = checkUsages("import secret", name, request.usages, allowed);
      if (data.format === "jwk") return toKey(readJwk(data.jwk, mode, request), request.extractable, usages);
      if (data.format !== "raw") throw notSupported(`Unrecognized key import format "${data.format}".`);
      return toKey(copyBytes(checkImportedLength(data.bytes)), request.extractable, usages);
    },
    export({ material }, format) {
      if (format === "raw") return copyBytes(material).buffer;
      if (format === "jwk") return { kty: "oct", alg: `A${material.length * 8}${mode}`, k: encodeMember(material) };
      throw notSupported(`${name} key only supports exporting "raw", "raw-secret" & "jwk", not "${format}".`);
    },
    derivedBits(params) {
      const bits = params.length ?? missingField("length", "derivedKeyParams");
      if (KEY_BITS.includes(bits)) return bits;
      throw operationError(`Derived AES key must be 128, 192, or 256 bits in length but provided ${bits}.`);
    },
  };
  return algorithm;
}

function decryptionFailed(name: string, inputBytes: number, outputBytes: number): Error {
  return operationError(
    "Decryption failed. This could be due to a ciphertext authentication failure, bad padding, incorrect CryptoKey, " +
      `or another algorithm-specific reason. Input length was ${inputBytes}, output length expected to be ` +
      `${outputBytes} for ${name}`,
  );
}

function gcm({ material }: SecretKey, encrypt: boolean, params: Params, input: Bytes): ArrayBuffer {
  const { iv = missingField("iv"), additionalData = NO_BYTES, tagLength = 128 } = params;
  if (iv.length === 0) throw operationError("AES-GCM IV must not be empty.");
  if (!TAG_BITS.includes(tagLength)) throw operationError(`Invalid AES-GCM tag length ${tagLength}.`);
  const plainBytes = input.length - tagLength / 8;
  if (!encrypt && plainBytes < 0) {
    throw operationError(
      `Ciphertext length of ${input.length * 8} bits must be greater than or equal to the size of the AES-GCM tag ` +
        `length of ${tagLength} bits.`,
    );
  }
  return orThrow(
    () => ops.op_cipher(GCM_NAMES[material.length], encrypt, material, iv, additionalData, tagLength / 8, input),
    (reason) => (encrypt ? operationError(reason) : decryptionFailed("AES-GCM", plainBytes, plainBytes)),
  );
}

function cbc(
  { material }: SecretKey,
  encrypt: boolean,
  { iv = missingField("iv") }: Params,
  input: Bytes,
): ArrayBuffer {
  if (iv.length !== BLOCK_BYTES) {
    throw operationError(`AES-CBC IV must be 16 bytes long (provided ${iv.length}${encrypt ? " bytes" : ""}).`);
  }
  const beforeLastBlock = Math.max(0, Math.ceil(input.length / BLOCK_BYTES) - 1) * BLOCK_BYTES;
  return orThrow(
    () => ops.op_cipher(CBC_NAMES[material.length], encrypt, material, iv, NO_BYTES, 0, input),
    (reason) => (encrypt ? operationError(reason) : decryptionFailed("AES-CBC", input.length, beforeLastBlock)),
  );
}

function ctr({ material }: SecretKey, _encrypt: boolean, params: Params, input: Bytes): ArrayBuffer {
  const counter = params.counter ?? raise(new TypeError('Missing "counter" member in "algorithm".'));
  if (counter.length !== BLOCK_BYTES)
    throw operationError(`Counter must have length of 16 bytes (provided ${counter.length}).`);
  const bits = params.length ?? raise(new TypeError('Missing "length" member in "algorithm".'));
  if (bits <= 0 || bits > 128) throw operationError(`Invalid counter of ${bits} bits length provided.`);
  if (Math.ceil(input.length / BLOCK_BYTES) > 2 ** bits) throw operationError("Counter block values will repeat.");

  const run = (start: Bytes, part: Bytes): ArrayBuffer =>
    ops.op_cipher(CTR_NAMES[material.length], true, material, start, NO_BYTES, 0, part);
  // The library counts with the whole block, while only its last `bits` may change: they wrap round to zero.
  const block = BigInt(`0x${counter.toHex()}`);
  const count = BigInt.asUintN(bits, block);
  const bytesBeforeWrap = Number((1n << BigInt(bits)) - count) * BLOCK_BYTES;
  if (input.length <= bytesBeforeWrap) return run(counter, input);
  const wrapped = Uint8Array.fromHex((block - count).toString(16).padStart(2 * BLOCK_BYTES, "0"));
  const parts = [run(counter, input.subarray(0, bytesBeforeWrap)), run(wrapped, input.subarray(bytesBeforeWrap))];
  return concatBytes(parts.map((part) => new Uint8Array(part))).buffer;
}

function keyWrap({ material }: SecretKey, encrypt: boolean, _params: Params, input: Bytes): ArrayBuffer {
  const bits = input.length * 8;
  if (bits % 64 !== 0) {
    throw operationError(
      encrypt
        ? `Unwrapped key bit length must be a multiple of 64 bits but unwrapped key has a length of ${bits} bits.`
        : `Provided a wrapped key to unwrap that is ${bits} bits which isn't a multiple of 64 bits.`,
    );
  }
  if (bits < (encrypt ? 128 : 192)) {
    throw operationError(
      encrypt
        ? `Unwrapped key has length ${input.length} bytes but it should be greater than or equal to 16 and less than ` +
            `or equal to ${2n ** 64n - 9n}`
        : `Provided a wrapped key to unwrap this is ${bits} bits that is less than the minimal length of 192 bits.`,
    );
  }
  const failure = failsAs(`AES-KW key ${encrypt ? "wrapping" : "unwrapping"} failed`);
  return orThrow(() => ops.op_wrap_key(encrypt, material, input), failure);
}

export const AES_ALGORITHMS = [
  aes("GCM", Usage.Ciphering, gcm),
  aes("CBC", Usage.Ciphering, cbc),
  aes("CTR", Usage.Ciphering, ctr),
  aes("KW", Usage.Wrapping, keyWrap),
];
