// WebCrypto's errors, and the library's failures in workerd's words.
import { DOMException } from "../web/dom-exception.ts";

export const dataError = (message: string): Error => new DOMException(message, "DataError");
export const invalidAccess = (message: string): Error => new DOMException(message, "InvalidAccessError");
export const notSupported = (message: string): Error => new DOMException(message, "NotSupportedError");
export const operationError = (message: string): Error => new DOMException(message, "OperationError");
export const syntaxError = (message: string): Error => new DOMException(message, "SyntaxError");

export function missingField(field: string, owner = "algorithm"): never {
  throw new TypeError(`Missing field "${field}" in "${owner}".`);
}

const EXPLANATIONS = new Map([
  ["DATA_LEN_NOT_EQUAL_TO_MOD_LEN", "Invalid RSA signature."],
  ["KEY_SIZE_TOO_SMALL", "RSA key size is too small."],
  ["INVALID_ENCODING", "Invalid point encoding."],
  ["INVALID_COMPRESSED_POINT", "Invalid compressed point."],
  ["POINT_IS_NOT_ON_CURVE", "Point is not on curve."],
  ["UNKNOWN_GROUP", "Unsupported elliptic curve group."],
]);

/** Ends `summary` with the library's reason, if it is one that workerd reveals. */
export function explained(summary: string, reason: string): string {
  const explanation = EXPLANATIONS.get(reason);
  return explanation === undefined ? `${summary}.` : `${summary}: ${explanation}.`;
}

/** Runs an op, and throws `toError` of its reason if it fails. */
export function orThrow<Result>(run: () => Result, toError: (reason: string) => Error): Result {
  try {
    return run();
  } catch (error) {
    throw toError((error as Error).message);
  }
}

export function failsAs(summary: string): (reason: string) => Error {
  return (reason) => operationError(explained(summary, reason));
}
