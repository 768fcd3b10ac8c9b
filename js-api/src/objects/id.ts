// `DurableObjectId`, and how each namespace makes and checks them.
import { core } from "ext:core/mod.js";
import { assertInternal, defineInterface, defineReadonly, illegalInvocation, INTERNAL, parameterError, raise } from "../core/conversions.ts";
import { declareOps } from "../core/ops.ts";

const ops = declareOps<{
  op_id_from_name(namespace: number, jurisdiction: string, name: string): string;
  op_id_new_unique(namespace: number, jurisdiction: string): string;
  op_id_belongs(namespace: number, jurisdiction: string, digits: string): boolean;
  op_id_imported(namespace: number, digits: string, isRunning: boolean): ImportedId | null;
}>();

/** What is known of an id that another key made. */
interface ImportedId {
  readonly name: string | null;
  readonly jurisdiction: string | null;
}

export const JURISDICTIONS: readonly string[] = ["eu", "fedramp", "fedramp-high", "us"];
const UNRESTRICTED = "";
/** A longer name still picks its object, but the object is not told it. */
const MAX_KNOWN_NAME_BYTES = 1024;
const MAX_REMEMBERED_NAMES = 4096;
const MAX_REMEMBERED_NAME_LENGTH = 256;

export interface IdParts {
  readonly digits: string;
  readonly name: string | undefined;
  /** An imported id does not show its jurisdiction. */
  readonly fitsAnyJurisdiction?: boolean;
}

export let partsOf: (value: unknown) => IdParts | undefined;

export class DurableObjectId {
  readonly #parts: IdParts;
  declare readonly jurisdiction: string | undefined;

  constructor(key: unknown, parts: IdParts, jurisdiction: string | undefined) {
    assertInternal(key);
    this.#parts = parts;
    defineReadonly(this, { jurisdiction, name: parts.name });
  }

  toString(): string {
    return (partsOf(this) ?? raise(illegalInvocation())).digits;
  }

  equals(other: unknown): boolean {
    const { digits } = partsOf(this) ?? raise(illegalInvocation());
    const parts = partsOf(other);
    if (parts === undefined) throw parameterError("DurableObjectId", "equals", 1, "DurableObjectId");
    return parts.digits === digits;
  }

  static {
    partsOf = (value) => (typeof value === "object" && value !== null && #parts in value ? value.#parts : undefined);
  }
}
defineInterface(DurableObjectId, "DurableObjectId");

export function knownName(name: string | undefined): string | undefined {
  if (name === undefined || name.length * 3 <= MAX_KNOWN_NAME_BYTES) return name;
  return core.encode(name).length <= MAX_KNOWN_NAME_BYTES ? name : undefined;
}

/** Undefined if the namespace's own key does not give it. */
function ownId(namespace: number, digits: string, name?: string): DurableObjectId | undefined {
  const belongs = (jurisdiction: string): boolean => ops.op_id_belongs(namespace, jurisdiction, digits);
  const jurisdiction = belongs(UNRESTRICTED) ? UNRESTRICTED : JURISDICTIONS.find(belongs);
  if (jurisdiction === undefined) return undefined;
  return new DurableObjectId(INTERNAL, { digits: digits.toLowerCase(), name }, jurisdiction || undefined);
}

export function idOfRunningObject(namespace: number, digits: string, name: string | undefined): DurableObjectId {
  const own = ownId(namespace, digits, name);
  if (own !== undefined) return own;
  // An imported object's alarm was stored without its name.
  const imported = ops.op_id_imported(namespace, digits, true);
  const jurisdiction = imported?.jurisdiction ?? undefined;
  const parts = { digits, name: name ?? knownName(imported?.name ?? undefined), fitsAnyJurisdiction: jurisdiction === undefined };
  return new DurableObjectId(INTERNAL, parts, jurisdiction || undefined);
}

export class IdMaker {
  /** Saves the two HMACs of each `getByName`. */
  readonly #byName = new Map<string, DurableObjectId>();

  constructor(
    readonly namespace: number,
    readonly jurisdiction: string | undefined,
  ) {}

  fromName(name: string): DurableObjectId {
    return new DurableObjectId(INTERNAL, partsOf(this.sharedFromName(name))!, this.jurisdiction);
  }

  /** May give the same object as an earlier call did. */
  sharedFromName(name: string): DurableObjectId {
    let id = this.#byName.get(name);
    if (id === undefined) {
      const digits = ops.op_id_from_name(this.namespace, this.jurisdiction ?? UNRESTRICTED, name);
      id = new DurableObjectId(INTERNAL, { digits, name }, this.jurisdiction);
      if (this.#byName.size >= MAX_REMEMBERED_NAMES) this.#byName.clear();
      if (name.length <= MAX_REMEMBERED_NAME_LENGTH) this.#byName.set(name, id);
    }
    return id;
  }

  /** Undefined if it is not one of the namespace's. */
  fromString(digits: string): DurableObjectId | undefined {
    const own = ownId(this.namespace, digits);
    if (own !== undefined) return own;
    const imported = ops.op_id_imported(this.namespace, digits, false);
    if (imported === null) return undefined;
    const parts = { digits: digits.toLowerCase(), name: undefined, fitsAnyJurisdiction: imported.jurisdiction === null };
    return new DurableObjectId(INTERNAL, parts, (imported.jurisdiction ?? this.jurisdiction) || undefined);
  }

  unique(jurisdiction: string | undefined): DurableObjectId {
    const digits = ops.op_id_new_unique(this.namespace, jurisdiction ?? UNRESTRICTED);
    return new DurableObjectId(INTERNAL, { digits, name: undefined }, jurisdiction);
  }
}
