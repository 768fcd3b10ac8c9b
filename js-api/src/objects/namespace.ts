// `DurableObjectNamespace`, and the stubs that it gives out.
import { core } from "ext:core/mod.js";
import { type Context, currentContext } from "../core/context.ts";
import { assertInternal, defineInterface, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import type { Message, Outgoing, Port } from "../core/port.ts";
import { ObjectRoute } from "../core/route.ts";
import { Fetcher } from "../http/index.ts";
import { type DurableObjectId, idFromDigits, IdMaker, type IdParts, JURISDICTIONS, partsOf } from "./id.ts";

const OWNER = "DurableObjectNamespace";
const NOT_OURS = "Durable Object ID is not valid for this namespace.";
/** A longer name still picks its object, but the object is not told it. */
const MAX_KNOWN_NAME_BYTES = 1024;

class StubRoute extends ObjectRoute {
  readonly #owner: Context = currentContext();

  constructor({ namespace, digits, name }: IdParts) {
    const fits = name === undefined || name.length * 3 <= MAX_KNOWN_NAME_BYTES || core.encode(name).length <= MAX_KNOWN_NAME_BYTES;
    super(namespace, digits, fits ? name : undefined);
  }

  override call(message: Outgoing, onReply: (reply: Message) => void): Port {
    this.#owner.assertCurrent("OutgoingFactory");
    return super.call(message, onReply);
  }
}

class DurableObjectStub extends Fetcher {
  readonly name: string | undefined;
  readonly id: DurableObjectId;

  constructor(key: unknown, id: DurableObjectId, parts: IdParts) {
    assertInternal(key);
    super(INTERNAL, new StubRoute(parts));
    this.name = parts.name;
    this.id = id;
  }
}
defineInterface(DurableObjectStub, "DurableObject");

function optionOf(options: unknown, name: string, method: string, position: number, type: string): string | undefined {
  if (options === undefined || options === null) return undefined;
  if (!isObject(options)) throw parameterError(OWNER, method, position, type);
  const value: unknown = Reflect.get(options, name);
  return value === undefined || value === null ? undefined : `${value as string}`;
}

function checkJurisdiction(jurisdiction: string | undefined): string | undefined {
  if (jurisdiction === undefined || JURISDICTIONS.includes(jurisdiction)) return jurisdiction;
  throw new TypeError(`Unsupported jurisdiction "${jurisdiction}". It must be one of: ${JURISDICTIONS.join(", ")}.`);
}

export class DurableObjectNamespace {
  readonly #ids: IdMaker;

  constructor(key: unknown, namespace: number, jurisdiction?: string) {
    assertInternal(key);
    this.#ids = new IdMaker(namespace, jurisdiction);
  }

  newUniqueId(options?: unknown): DurableObjectId {
    const asked = checkJurisdiction(optionOf(options, "jurisdiction", "newUniqueId", 1, "NewUniqueIdOptions"));
    const { jurisdiction = asked } = this.#ids;
    if (asked !== undefined && asked !== jurisdiction) {
      throw new TypeError("newUniqueId called on jurisdictional subnamespace with a different jurisdiction");
    }
    return this.#ids.unique(jurisdiction);
  }

  idFromName(name: unknown): DurableObjectId {
    if (arguments.length === 0) throw parameterError(OWNER, "idFromName", 1, "string");
    return this.#ids.fromName(`${name as string}`);
  }

  idFromString(digits: unknown): DurableObjectId {
    if (arguments.length === 0) throw parameterError(OWNER, "idFromString", 1, "string");
    const id = idFromDigits(this.#ids.namespace, `${digits as string}`);
    if (id === undefined) throw new TypeError(NOT_OURS);
    return id;
  }

  get(id: unknown, options?: unknown): DurableObjectStub {
    return this.#stubFor(id, options, "get");
  }

  getByName(name: unknown, options?: unknown): DurableObjectStub {
    if (arguments.length === 0) throw parameterError(OWNER, "getByName", 1, "string");
    return this.#stubFor(this.#ids.fromName(`${name as string}`), options, "getByName");
  }

  jurisdiction(jurisdiction?: unknown): DurableObjectNamespace {
    const name = jurisdiction === undefined || jurisdiction === null ? undefined : `${jurisdiction as string}`;
    return new DurableObjectNamespace(INTERNAL, this.#ids.namespace, checkJurisdiction(name));
  }

  #stubFor(value: unknown, options: unknown, method: string): DurableObjectStub {
    const parts = partsOf(value);
    if (parts === undefined) throw parameterError(OWNER, method, 1, "DurableObjectId");
    const id = value as DurableObjectId;
    const { namespace, jurisdiction } = this.#ids;
    if (parts.namespace !== namespace) throw new TypeError(NOT_OURS);
    if (jurisdiction !== undefined && id.jurisdiction !== jurisdiction) {
      throw new TypeError("get called on jurisdictional subnamespace with an ID from a different jurisdiction");
    }
    // A location hint is only a hint, and there is one location.
    const routingMode = optionOf(options, "routingMode", method, 2, "GetDurableObjectOptions");
    if (routingMode !== undefined && routingMode !== "primary-only") {
      throw new RangeError(`unknown routingMode: ${routingMode}`);
    }
    return new DurableObjectStub(INTERNAL, id, parts);
  }
}
defineInterface(DurableObjectNamespace, OWNER);
