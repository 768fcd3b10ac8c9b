// Walks a value once, as V8's serializer does in workerd: each getter runs once, and shared objects stay shared.
import { core } from "ext:core/mod.js";
import { isInterfaceInstance } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { ByteWriter } from "./byte-writer.ts";
import { writeHostError, writeV8Error } from "./errors.ts";
import { HostTag, MAX_DEPTH, REGEXP_FLAGS, Tag, VIEW_TAGS, ViewFlag } from "./format.ts";
import { hostTypeOf } from "./host-types.ts";
import * as intrinsic from "./intrinsics.ts";
import { dataCloneError, ops, refusal, ValueKind } from "./intrinsics.ts";

const { getPrototypeOf, keys: ownKeys, prototype: objectPrototype } = Object;
const { hasOwnProperty } = objectPrototype;
const { isArray } = Array;
const { isProxy } = core;

/** Up to this many objects are found faster by searching a list than through a map. */
const LISTED_OBJECTS = 16;
/** Up to this length, listing an array's indices costs less than the op that skips them. */
const LISTED_ELEMENTS = 8;
const MAX_ARRAY_INDEX = 2 ** 32 - 2;
const NO_KEYS: readonly string[] = [];

/** What differs between storage, cloning and RPC. */
export interface WritePolicy {
  /** Whatever the flags say, since only workerd reads the other layout. */
  readonly writesV8Errors?: boolean;
  /** Whether instances of the program's own classes become plain objects, or are refused. */
  readonly flattensInstances: boolean;
  /** Data to write in place of a function, proxy, class instance or shared buffer. */
  readonly replace?: (value: object) => unknown;
  /** Whether `replace` is asked about plain buffers too. */
  readonly replacesBuffers?: boolean;
}

export class ValueWriter extends ByteWriter {
  #policy: WritePolicy | undefined;
  #listed: object[] = [];
  #ids: Map<object, number> | undefined;
  #depth = 0;

  /** Writes a whole value. Afterwards the writer holds on to none of it. */
  root(value: unknown, policy: WritePolicy): void {
    if (typeof value !== "object" && typeof value !== "function") return this.value(value);
    this.#policy = policy;
    try {
      this.value(value);
    } finally {
      this.#policy = this.#ids = undefined;
      this.#listed = [];
      this.#depth = 0;
    }
  }

  value(value: unknown): void {
    if (typeof value === "string") this.string(value);
    else if (typeof value === "number") this.number(value);
    else if (typeof value === "boolean") this.byte(value ? Tag.True : Tag.False);
    else if (value === undefined) this.byte(Tag.Undefined);
    else if (value === null) this.byte(Tag.Null);
    else if (typeof value === "bigint") this.bigInt(Tag.BigInt, value);
    else if (typeof value === "symbol") throw refusal(value);
    else {
      const id = this.#idOf(value);
      if (id >= 0) return this.tagged(Tag.Reference, id);
      if (++this.#depth > MAX_DEPTH) throw new RangeError("Maximum call stack size exceeded");
      if (typeof value === "function" || isProxy(value)) this.#foreign(this.#remember(value));
      else if (isArray(value)) this.#array(this.#remember(value));
      else if (getPrototypeOf(value) === objectPrototype) this.#object(this.#remember(value));
      else this.#instance(value);
      this.#depth--;
    }
  }

  #idOf(value: object): number {
    return this.#ids === undefined ? this.#listed.indexOf(value) : (this.#ids.get(value) ?? -1);
  }

  #remember<Value extends object>(value: Value): Value {
    if (this.#ids !== undefined) this.#ids.set(value, this.#ids.size);
    else if (this.#listed.push(value) > LISTED_OBJECTS) this.#ids = new Map(this.#listed.map((seen, id) => [seen, id]));
    return value;
  }

  #object(object: object): void {
    this.byte(Tag.Object);
    this.tagged(Tag.EndObject, this.#properties(object));
  }

  /** Returns how many were written: a getter may delete later ones. */
  #properties(object: object): number {
    let written = 0;
    // In exactly this form, V8 reads the properties by position rather than by name.
    for (const key in object) {
      if (!hasOwnProperty.call(object, key)) continue;
      const value = (object as Record<string, unknown>)[key];
      if (!isArrayIndex(key)) this.string(key);
      // The one exotic object with a plain prototype.
      else if (written === 0 && core.isArgumentsObject(object)) throw refusal(object);
      else this.number(Number(key));
      this.value(value);
      written++;
    }
    return written;
  }

  #array(array: readonly unknown[]): void {
    const { length } = array;
    let present = 0;
    while (present < length && present in array) present++;
    if (present < length) {
      this.tagged(Tag.SparseArray, length);
      this.tagged(Tag.EndSparseArray, this.#properties(array));
    } else {
      this.tagged(Tag.DenseArray, length);
      for (let i = 0; i < length; i++) {
        const element = array[i];
        if (typeof element === "number") this.number(element);
        else if (typeof element === "string") this.string(element);
        else if (element === undefined && !(i in array)) this.byte(Tag.Hole);
        else this.value(element);
      }
      const onlyElements = length <= LISTED_ELEMENTS && ownKeys(array).length === length;
      const names = onlyElements ? NO_KEYS : ops.op_named_keys(array, true);
      for (let i = 0; i < names.length; i++) {
        this.string(names[i]);
        this.value(Reflect.get(array, names[i]));
      }
      this.tagged(Tag.EndDenseArray, names.length);
    }
    this.varint(length);
  }

  #instance(value: object): void {
    const kind = ops.op_value_kind(value);
    if (kind === ValueKind.View) return this.#view(value as ArrayBufferView);
    this.#remember(value);
    switch (kind) {
      case ValueKind.Date:
        return this.double(Tag.Date, intrinsic.dateValue(value));
      case ValueKind.Map: {
        const items: unknown[] = [];
        intrinsic.forEachInMap(value, (item, key) => items.push(key, item));
        return this.#collection(Tag.Map, items, Tag.EndMap);
      }
      case ValueKind.Set: {
        const items: unknown[] = [];
        intrinsic.forEachInSet(value, (item) => items.push(item));
        return this.#collection(Tag.Set, items, Tag.EndSet);
      }
      case ValueKind.ArrayBuffer:
        return this.#buffer(value as ArrayBuffer);
      case ValueKind.Error:
        if (this.#host(value)) return;
        return (flags.enhanced_error_serialization && !this.#policy?.writesV8Errors ? writeHostError : writeV8Error)(value as Error, this);
      case ValueKind.RegExp:
        return this.#regExp(value as RegExp);
      case ValueKind.NumberObject:
        return this.double(Tag.NumberObject, intrinsic.numberValue(value));
      case ValueKind.StringObject:
        this.byte(Tag.StringObject);
        return this.string(intrinsic.stringValue(value));
      case ValueKind.BooleanObject:
        return this.byte(intrinsic.booleanValue(value) ? Tag.TrueObject : Tag.FalseObject);
      case ValueKind.BigIntObject:
        return this.bigInt(Tag.BigIntObject, intrinsic.bigIntValue(value));
      case ValueKind.SharedArrayBuffer:
        return this.#foreign(value);
      case ValueKind.Other:
        return this.#classInstance(value);
    }
  }

  #classInstance(value: object): void {
    if (this.#replaced(value)) return;
    // Every exotic class of the engine's has a string tag.
    if (Symbol.toStringTag in value || isInterfaceInstance(value)) {
      if (this.#host(value)) return;
      if (isInterfaceInstance(value) || ops.op_clone_refusal(value) !== null) throw refusal(value);
    }
    if (!this.#policy?.flattensInstances) throw refusal(value);
    this.#object(value);
  }

  #foreign(value: object): void {
    if (!this.#replaced(value)) throw refusal(value);
  }

  #replaced(value: object): boolean {
    const external = this.#policy?.replace?.(value);
    if (external === undefined) return false;
    this.tagged(Tag.Host, HostTag.External);
    this.value(external);
    return true;
  }

  #host(value: object): boolean {
    const type = hostTypeOf(value);
    if (type === undefined) return false;
    this.tagged(Tag.Host, type.tag);
    type.write(value, this);
    return true;
  }

  #collection(start: Tag, items: readonly unknown[], end: Tag): void {
    this.byte(start);
    for (let i = 0; i < items.length; i++) this.value(items[i]);
    this.tagged(end, items.length);
  }

  #regExp(pattern: RegExp): void {
    // The copy has the flags that the engine holds, whatever the original's getters say.
    const letters = new RegExp(pattern).flags;
    let bits = 0;
    for (const letter of letters) bits |= 1 << REGEXP_FLAGS.indexOf(letter);
    this.byte(Tag.RegExp);
    this.string(intrinsic.regExpSource(pattern));
    this.varint(bits);
  }

  #buffer(buffer: ArrayBuffer): void {
    if (buffer.detached) throw dataCloneError("An ArrayBuffer is detached and could not be cloned.");
    if (this.#policy?.replacesBuffers && this.#replaced(buffer)) return;
    const content = new Uint8Array(buffer);
    this.tagged(buffer.resizable ? Tag.ResizableArrayBuffer : Tag.ArrayBuffer, content.length);
    if (buffer.resizable) this.varint(buffer.maxByteLength);
    this.raw(content);
  }

  /** A view follows its whole buffer. */
  #view(view: ArrayBufferView): void {
    const name = intrinsic.typedArrayName(view);
    const parts = name === undefined ? intrinsic.DATA_VIEW : intrinsic.TYPED_ARRAY;
    const buffer = parts.buffer(view);
    this.value(buffer);
    this.#remember(view);
    const viewFlags = (buffer as ArrayBuffer).resizable ? ops.op_view_flags(view) : 0;
    if (viewFlags < 0) throw refusal(view);
    this.tagged(Tag.View, VIEW_TAGS[name ?? "DataView"]);
    this.varint(parts.byteOffset(view));
    this.varint(viewFlags & ViewFlag.LengthTracking ? 0 : parts.byteLength(view));
    this.varint(viewFlags);
  }
}

function isArrayIndex(key: string): boolean {
  const first = key.charCodeAt(0);
  if (!(first >= 0x30 && first <= 0x39)) return false;
  const index = Number(key) >>> 0;
  return index <= MAX_ARRAY_INDEX && String(index) === key;
}
