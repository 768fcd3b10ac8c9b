// Rebuilds a value from V8's format. Damaged bytes give an error, and no code of the program's runs.
import { ByteReader, malformed } from "./byte-reader.ts";
import { readHostError, readV8Error } from "./errors.ts";
import { HostTag, REGEXP_FLAGS, Tag, VIEW_TAGS, ViewFlag, type ViewType } from "./format.ts";
import { hostTypeTagged } from "./host-types.ts";
import { createProperty, ops, ValueKind } from "./intrinsics.ts";

const VIEW_NAMES = new Map(Object.entries(VIEW_TAGS).map(([name, tag]) => [tag, name]));

export class ValueReader extends ByteReader {
  readonly #objects: (object | undefined)[] = [];

  constructor(
    bytes: Uint8Array,
    end: number,
    /** Whether an error gets the stack that it was written with. */
    readonly keepsStacks: boolean,
    readonly revive?: (external: unknown) => unknown,
    text?: string,
  ) {
    super(bytes, end, text);
  }

  value(): unknown {
    const tag = this.#tag();
    switch (tag) {
      case Tag.Latin1String:
        return this.latin1();
      case Tag.Int32:
        return this.int32();
      case Tag.Double:
        return this.double();
      case Tag.Object:
        return this.#properties(this.remember({}), Tag.EndObject);
      case Tag.DenseArray:
        return this.#denseArray();
      case Tag.True:
        return true;
      case Tag.False:
        return false;
      case Tag.Undefined:
        return undefined;
      case Tag.Null:
        return null;
      case Tag.Utf16String:
        return this.utf16();
      default:
        return this.#uncommon(tag);
    }
  }

  string(): string {
    const text = this.value();
    if (typeof text !== "string") throw malformed();
    return text;
  }

  /** Numbers an object, for later references to it. */
  remember<Value extends object>(value: Value, id = this.#objects.length): Value {
    this.#objects[id] = value;
    return value;
  }

  #tag(): number {
    let tag = this.byte();
    while (tag === Tag.Padding) tag = this.byte();
    return tag;
  }

  #uncommon(tag: number): unknown {
    switch (tag) {
      case Tag.Reference: {
        const object = this.#objects[this.varint()];
        if (object === undefined) throw malformed();
        return this.#orView(object);
      }
      case Tag.Uint32:
        return this.varint();
      case Tag.BigInt:
        return this.bigInt();
      case Tag.Utf8String:
        return this.sizedText();
      case Tag.SparseArray: {
        const array: unknown[] = this.remember([]);
        array.length = this.varint();
        this.#properties(array, Tag.EndSparseArray);
        this.#expect(array.length);
        return array;
      }
      case Tag.Date:
        return this.remember(new Date(this.double()));
      case Tag.TrueObject:
      case Tag.FalseObject:
        return this.remember(Object(tag === Tag.TrueObject));
      case Tag.NumberObject:
        return this.remember(Object(this.double()));
      case Tag.BigIntObject:
        return this.remember(Object(this.bigInt()));
      case Tag.StringObject:
        return this.remember(Object(this.string()));
      case Tag.RegExp: {
        const source = this.string();
        const bits = this.varint();
        return this.remember(new RegExp(source, [...REGEXP_FLAGS].filter((_, bit) => bits & (1 << bit)).join("")));
      }
      case Tag.Map: {
        const map = this.remember(new Map<unknown, unknown>());
        while (!this.#reached(Tag.EndMap)) map.set(this.value(), this.value());
        this.varint();
        return map;
      }
      case Tag.Set: {
        const set = this.remember(new Set<unknown>());
        while (!this.#reached(Tag.EndSet)) set.add(this.value());
        this.varint();
        return set;
      }
      case Tag.ArrayBuffer:
        return this.#orView(this.remember(new Uint8Array(this.sized()).buffer));
      case Tag.ResizableArrayBuffer: {
        const length = this.varint();
        const maxByteLength = this.varint();
        const content = this.raw(length);
        const buffer = new ArrayBuffer(length, { maxByteLength });
        new Uint8Array(buffer).set(content);
        return this.#orView(this.remember(buffer));
      }
      case Tag.Error:
        return readV8Error(this);
      case Tag.Host:
        return this.#orView(this.#host());
      default:
        throw malformed();
    }
  }

  #reached(end: Tag): boolean {
    if (this.peek() !== end) return false;
    this.offset++;
    return true;
  }

  #expect(count: number): void {
    if (this.varint() !== count) throw malformed();
  }

  #properties(target: object, end: Tag): object {
    let count = 0;
    for (; !this.#reached(end); count++) {
      const key = this.#reached(Tag.Latin1String) ? this.latin1Key() : this.value();
      if (typeof key !== "string" && typeof key !== "number") throw malformed();
      const value = this.value();
      if (key in target) createProperty(target, key, value);
      else (target as Record<string, unknown>)[key] = value;
    }
    this.#expect(count);
    return target;
  }

  #denseArray(): unknown[] {
    const length = this.varint();
    const array: unknown[] = this.remember([]);
    for (let i = 0; i < length; i++) {
      if (this.#reached(Tag.Hole)) array.length++;
      else array[i] = this.value();
    }
    this.#properties(array, Tag.EndDenseArray);
    this.#expect(length);
    return array;
  }

  /** A buffer is followed by the view that it was written for, if any. */
  #orView(object: object): object {
    if (!this.#reached(Tag.View)) return object;
    const kind = ops.op_value_kind(object);
    const name = VIEW_NAMES.get(this.varint());
    if (name === undefined || (kind !== ValueKind.ArrayBuffer && kind !== ValueKind.SharedArrayBuffer))
      throw malformed();
    const type: ViewType = Reflect.get(globalThis, name);
    const byteOffset = this.varint();
    const length = this.varint() / (type.BYTES_PER_ELEMENT ?? 1);
    const tracksLength = this.varint() & ViewFlag.LengthTracking;
    return this.remember(new type(object as ArrayBufferLike, byteOffset, tracksLength ? undefined : length));
  }

  #host(): object {
    // Its number comes before those of the objects inside it.
    const id = this.#objects.push(undefined) - 1;
    const tag = this.varint();
    if (tag === HostTag.Error) return readHostError(this, id);
    if (tag === HostTag.External && this.revive) return this.remember(this.revive(this.value()) as object, id);
    const type = hostTypeTagged(tag);
    if (type === undefined) throw malformed();
    return this.remember(type.read(this), id);
  }
}
