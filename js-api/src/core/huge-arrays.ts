// V8 ends the whole process when a built-in needs a longer array than it can hold, before any limit of ours can stop
// it. The ones that a request's body or a number in it most easily leads there throw instead.
const MAX_ELEMENTS = 2 ** 27 - 4;
/** A longer array than that is a hash table, which holds far fewer. */
const MAX_SPARSE_ELEMENTS = 2 ** 24;

const { apply } = Reflect;
const { from, isArray } = Array;
const { fill } = Array.prototype;
const { split } = String.prototype;
const { parse } = JSON;

function tooLong(): never {
  throw new RangeError("Invalid array length");
}

function position(index: unknown, length: number): number {
  const whole = Math.trunc(Number(index)) || 0;
  return whole < 0 ? Math.max(length + whole, 0) : Math.min(whole, length);
}

// Methods, so that each has its original's name and length and is no constructor.
const guarded = {
  fill(this: unknown, value: unknown, start: unknown = 0, end: unknown = Infinity): unknown {
    const isSparse = isArray(this) && this.length > MAX_ELEMENTS;
    if (isSparse && position(end, this.length) - position(start, this.length) > MAX_SPARSE_ELEMENTS) tooLong();
    return apply(fill, this, [value, start, end]);
  },

  from(this: unknown, items: ArrayLike<unknown> | undefined, map: unknown = undefined, self: unknown = undefined): unknown {
    const length: unknown = items?.length;
    return typeof length === "number" && length > MAX_ELEMENTS ? tooLong() : apply(from, this, [items, map, self]);
  },

  split(this: unknown, separator: unknown, limit: unknown): unknown {
    if (typeof this !== "string" || this.length < MAX_ELEMENTS) return apply(split, this, [separator, limit]);
    const wanted = limit === undefined ? Infinity : Number(limit) >>> 0;
    const pieces = apply(split, this, [separator, Math.min(wanted, MAX_SPARSE_ELEMENTS + 1)]) as string[];
    return pieces.length > MAX_SPARSE_ELEMENTS ? tooLong() : pieces;
  },

  parse(text: unknown, reviver: unknown): unknown {
    // An element takes a digit and a comma.
    if (typeof text === "string" && text.length > 2 * MAX_ELEMENTS) throw new RangeError("JSON text is too long");
    return apply(parse, JSON, [text, reviver]);
  },
};

Object.assign(Array, { from: guarded.from });
Object.assign(Array.prototype, { fill: guarded.fill });
Object.assign(String.prototype, { split: guarded.split });
Object.assign(JSON, { parse: guarded.parse });
