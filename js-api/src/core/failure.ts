// Errors to and from `Kind.Throw` messages.
import { core } from "ext:core/mod.js";
import { deserializeThrown, serializeThrown } from "../serialization/codec.ts";
import { isInterfaceInstance, isObject } from "./conversions.ts";
import { type Outgoing, outgoing } from "./port.ts";
import { FailureFlag, Kind } from "./protocol.ts";

const FLAG_PROPERTIES = [
  [FailureFlag.Remote, "remote"],
  [FailureFlag.Retryable, "retryable"],
  [FailureFlag.Overloaded, "overloaded"],
  [FailureFlag.ObjectReset, "durableObjectReset"],
] as const;

const ERROR_CLASSES = new Map<string, ErrorConstructor>(
  [Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError].map((type) => [type.name, type]),
);

/** `<class>: <message>`, whatever was thrown. */
export function describeThrown(thrown: unknown): string {
  try {
    if (core.isNativeError(thrown)) return `${thrown.name}: ${thrown.message}`;
    const isOfApi = isObject(thrown) && isInterfaceInstance(thrown);
    return `Error: ${isOfApi ? Object.prototype.toString.call(thrown) : String(thrown)}`;
  } catch {
    return "Error: unknown error";
  }
}

export function toFailure(thrown: unknown, flags = 0): Outgoing {
  return outgoing(Kind.Throw, flags, describeThrown(thrown), serializeThrown(thrown));
}

function errorDescribedAs(description: string): Error {
  const colon = description.indexOf(": ");
  const type = ERROR_CLASSES.get(description.slice(0, colon));
  return type ? new type(description.slice(colon + 2)) : new Error(description);
}

/** The error for a message that came in place of the expected one: `Throw`, or `Closed` from a peer that vanished. */
export function fromFailure({ kind, code, head, body }: Outgoing): unknown {
  if (kind !== Kind.Throw) return fromFailure(outgoing(Kind.Throw, FailureFlag.Retryable, "Error: Network connection lost."));
  const error = deserializeThrown(body) ?? errorDescribedAs(head);
  for (const [flag, name] of FLAG_PROPERTIES) if (code & flag) Reflect.set(error, name, true);
  return error;
}
