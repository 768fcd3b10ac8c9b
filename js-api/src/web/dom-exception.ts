// `DOMException`, whose name, message and code are own properties in workerd.
import { defineInterface, defineReadonly } from "../core/conversions.ts";

/** In the order of their codes, from 1. Retired codes have a constant but no name. */
const LEGACY_CODES: readonly (readonly [constant: string, name?: string])[] = [
  ["INDEX_SIZE_ERR", "IndexSizeError"],
  ["DOMSTRING_SIZE_ERR"],
  ["HIERARCHY_REQUEST_ERR", "HierarchyRequestError"],
  ["WRONG_DOCUMENT_ERR", "WrongDocumentError"],
  ["INVALID_CHARACTER_ERR", "InvalidCharacterError"],
  ["NO_DATA_ALLOWED_ERR"],
  ["NO_MODIFICATION_ALLOWED_ERR", "NoModificationAllowedError"],
  ["NOT_FOUND_ERR", "NotFoundError"],
  ["NOT_SUPPORTED_ERR", "NotSupportedError"],
  ["INUSE_ATTRIBUTE_ERR", "InUseAttributeError"],
  ["INVALID_STATE_ERR", "InvalidStateError"],
  ["SYNTAX_ERR", "SyntaxError"],
  ["INVALID_MODIFICATION_ERR", "InvalidModificationError"],
  ["NAMESPACE_ERR", "NamespaceError"],
  ["INVALID_ACCESS_ERR", "InvalidAccessError"],
  ["VALIDATION_ERR"],
  ["TYPE_MISMATCH_ERR", "TypeMismatchError"],
  ["SECURITY_ERR", "SecurityError"],
  ["NETWORK_ERR", "NetworkError"],
  ["ABORT_ERR", "AbortError"],
  ["URL_MISMATCH_ERR", "URLMismatchError"],
  ["QUOTA_EXCEEDED_ERR", "QuotaExceededError"],
  ["TIMEOUT_ERR", "TimeoutError"],
  ["INVALID_NODE_TYPE_ERR", "InvalidNodeTypeError"],
  ["DATA_CLONE_ERR", "DataCloneError"],
];

export let isDOMException: (value: unknown) => value is DOMException;

export class DOMException extends Error {
  declare readonly code: number;
  readonly #branded = true;

  static {
    isDOMException = (value): value is DOMException =>
      typeof value === "object" && value !== null && #branded in value && value.#branded;
  }

  constructor(message: string = "", name: string = "Error") {
    super();
    message = `${message}`;
    name = `${name}`;
    Reflect.deleteProperty(this, "stack");
    defineReadonly(this, { code: LEGACY_CODES.findIndex((entry) => entry[1] === name) + 1, name, message });
    // Captured again, now that its first line can be told.
    Error.captureStackTrace(this, new.target);
    Object.defineProperty(this, "stack", { enumerable: true });
  }
}
defineInterface(DOMException, "DOMException");

const constants = Object.fromEntries(LEGACY_CODES.map(([constant], index) => [constant, index + 1]));
defineReadonly(DOMException, constants);
defineReadonly(DOMException.prototype, constants);
