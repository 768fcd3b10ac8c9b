// `publicEncrypt` and its three siblings. As in workerd, and unlike Node, the defaults are PKCS #1 padding and SHA-256.
import { Buffer } from "../buffer/buffer.ts";
import { NO_BYTES, type RsaOperation } from "../../crypto/ops.ts";
import { missingArgs } from "../errors.ts";
import { validateNumber, validateString } from "../validators.ts";
import { constants } from "./constants.ts";
import { bytesArgument, failingAs, type Options, TEXT_OR_VIEW_TYPES } from "./conventions.ts";
import { keyArgument } from "./create-keys.ts";
import { findDigest } from "./digests.ts";
import { keyType } from "./key-kinds.ts";
import { ops } from "./ops.ts";

function paddingName(padding: number, oaepHash: string): string {
  const { id } = findDigest(oaepHash, "Unsupported hash digest");
  if (padding === constants.RSA_PKCS1_OAEP_PADDING) return id;
  if (padding === constants.RSA_PKCS1_PADDING) return "pkcs1";
  if (padding === constants.RSA_NO_PADDING) return "none";
  throw new Error("Failed to set the padding");
}

function rsaCipher(operation: RsaOperation, half: "public" | "private"): (key: unknown, data: unknown) => Buffer {
  return (source, data) => {
    const missing = source === undefined ? (half === "public" ? "key" : "privateKey") : data === undefined && "buffer";
    if (missing) throw missingArgs(missing);
    const key = keyArgument(source, half);
    const {
      padding = constants.RSA_PKCS1_PADDING,
      oaepHash = "sha256",
      oaepLabel = NO_BYTES,
      encoding,
    } = source as Options;
    const input = bytesArgument(data, "buffer", encoding);
    validateNumber(padding, "options.padding");
    validateString(oaepHash, "options.oaepHash");
    const label = bytesArgument(oaepLabel, "options.oaepLabel", encoding, [...TEXT_OR_VIEW_TYPES, "ArrayBuffer"]);
    if (keyType(key) !== "rsa") throw new Error("publicEncrypt() currently only supports RSA keys");
    const name = paddingName(padding, oaepHash);
    if (
      oaepLabel !== NO_BYTES &&
      padding !== constants.RSA_PKCS1_OAEP_PADDING &&
      /^(publicEn|privateDe)/.test(operation)
    ) {
      throw new Error("Failed to set the OAEP label");
    }
    return Buffer.from(
      failingAs("Failed to cipher/decipher", () => ops.op_key_crypt(key, operation, name, label, input)),
    );
  };
}

export const publicEncrypt = rsaCipher("publicEncrypt", "public");
export const publicDecrypt = rsaCipher("publicDecrypt", "public");
export const privateEncrypt = rsaCipher("privateEncrypt", "private");
export const privateDecrypt = rsaCipher("privateDecrypt", "private");
