// `DurableObjectNamespace`, and the stubs that it gives out.
import { defineInterface, defineReadonly, illegalInvocation, INTERNAL, isObject, parameterError, raise } from "../core/conversions.ts";
import { assertGranted, GRANT } from "../core/guard.ts";
import { ObjectRoute } from "../core/route.ts";
import { Fetcher } from "../http/index.ts";
import { type DurableObjectId, IdMaker, type IdParts, JURISDICTIONS, knownName, partsOf } from "./id.ts";

const OWNER = "DurableObjectNamespace";

class DurableObjectStub extends Fetcher {
  constructor(key: unknown, namespace: number, id: DurableObjectId, parts: IdParts) {
    assertGranted(key);
    super(INTERNAL, new ObjectRoute(namespace, parts.digits, knownName(parts.name)));
    defineReadonly(this, { name: parts.name, id });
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

let idsOf: (self: unknown) => IdMaker;
export let namespaceNumberOf: (value: unknown) => number | undefined;

export class DurableObjectNamespace {
  readonly #ids: IdMaker;

  constructor(key: unknown, namespace: number, jurisdiction?: string) {
    assertGranted(key);
    this.#ids = new IdMaker(namespace, jurisdiction);
  }

  newUniqueId(options?: unknown): DurableObjectId {
    const asked = checkJurisdiction(optionOf(options, "jurisdiction", "newUniqueId", 1, "NewUniqueIdOptions"));
    const { jurisdiction = asked } = idsOf(this);
    if (asked !== undefined && asked !== jurisdiction) {
      throw new TypeError("newUniqueId called on jurisdictional subnamespace with a different jurisdiction");
    }
    return this.#ids.unique(jurisdiction);
  }

  idFromName(name: unknown): DurableObjectId {
    const ids = idsOf(this);
    if (arguments.length === 0) throw parameterError(OWNER, "idFromName", 1, "string");
    return ids.fromName(`${name as string}`);
  }

  idFromString(digits: unknown): DurableObjectId {
    const ids = idsOf(this);
    if (arguments.length === 0) throw parameterError(OWNER, "idFromString", 1, "string");
    const id = ids.fromString(`${digits as string}`);
    if (id === undefined) throw new TypeError("Durable Object ID is not valid for this namespace.");
    return id;
  }

  get(id: unknown, options?: unknown): DurableObjectStub {
    return stubFor(idsOf(this), id, options, "get");
  }

  getByName(name: unknown, options?: unknown): DurableObjectStub {
    const ids = idsOf(this);
    if (arguments.length === 0) throw parameterError(OWNER, "getByName", 1, "string");
    return stubFor(ids, ids.sharedFromName(`${name as string}`), options, "getByName");
  }

  jurisdiction(jurisdiction?: unknown): DurableObjectNamespace {
    const name = jurisdiction === undefined || jurisdiction === null ? undefined : `${jurisdiction as string}`;
    return new DurableObjectNamespace(GRANT, idsOf(this).namespace, checkJurisdiction(name));
  }

  static {
    idsOf = (self) => (isObject(self) && #ids in self ? self.#ids : raise(illegalInvocation()));
    namespaceNumberOf = (value) => (isObject(value) && #ids in value ? value.#ids.namespace : undefined);
  }
}
defineInterface(DurableObjectNamespace, OWNER);

function stubFor({ namespace, jurisdiction }: IdMaker, value: unknown, options: unknown, method: string): DurableObjectStub {
  const parts = partsOf(value);
  if (parts === undefined) throw parameterError(OWNER, method, 1, "DurableObjectId");
  const id = value as DurableObjectId;
  if (jurisdiction !== undefined && id.jurisdiction !== jurisdiction && !parts.fitsAnyJurisdiction) {
    throw new TypeError("get called on jurisdictional subnamespace with an ID from a different jurisdiction");
  }
  // A location hint is only a hint, and there is one location.
  const routingMode = optionOf(options, "routingMode", method, 2, "GetDurableObjectOptions");
  if (routingMode !== undefined && routingMode !== "primary-only") {
    throw new RangeError(`unknown routingMode: ${routingMode}`);
  }
  return new DurableObjectStub(GRANT, namespace, id, parts);
}
