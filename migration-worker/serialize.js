// Writes a value that came from storage as workerd stores it: V8's format, version 15. Workers have no API for that.

/** @typedef {Uint8Array<ArrayBuffer> | DataView<ArrayBuffer>} View Any other typed array is treated as this one. */

const VIEWS = {
  Int8Array: "b", Uint8Array: "B", Uint8ClampedArray: "C", Int16Array: "w", Uint16Array: "W", Int32Array: "d",
  Uint32Array: "D", Float16Array: "h", Float32Array: "f", Float64Array: "F", BigInt64Array: "q", BigUint64Array: "Q", DataView: "?",
};
const V8_ERRORS = new Map(
  Object.entries({ Error: "", EvalError: "E", RangeError: "R", ReferenceError: "F", SyntaxError: "S", TypeError: "T", URIError: "U" }),
);
/** In the order of workerd's numbers for them, from 1. */
const HOST_ERRORS = [
  "Error", "TypeError", "RangeError", "ReferenceError", "SyntaxError", "WasmCompileError", "WasmLinkError", "WasmRuntimeError",
  "WasmSuspendError", "EvalError", "URIError", "AggregateError", "SuppressedError",
];
const HOST = { Headers: 4, Request: 5, Response: 6, DOMException: 8, Error: 10, Blob: 15 };
const MUTABLE_HEADERS = 3;
const REGEXP_FLAGS = "gimyusldv";
const CHARACTERS_PER_CALL = 8192;

/**
 * As base64.
 * @param {unknown} value
 */
export async function serialize(value) {
  const writer = new Writer();
  writer.value(value);
  for (const [place, blob] of writer.blobs) writer.parts[place] = latin1(new Uint8Array(await blob.arrayBuffer()));
  return btoa(writer.parts.join(""));
}

/** @param {Uint8Array} bytes */
function latin1(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += CHARACTERS_PER_CALL) {
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHARACTERS_PER_CALL));
  }
  return text;
}

/** @type {(number: number) => string} */
const varint = (number) => (number < 128 ? String.fromCharCode(number) : String.fromCharCode((number % 128) + 128) + varint(number >>> 7));
/** @param {number} number */
const double = (number) => latin1(new Uint8Array(Float64Array.of(number).buffer));
/** @param {string} bytes */
const sized = (bytes) => varint(bytes.length) + bytes;
/** @param {string} text */
const utf8 = (text) => sized(latin1(new TextEncoder().encode(text)));

/** @param {string} text */
function string(text) {
  if (!/[\u0100-\uffff]/.test(text)) return `"${sized(text)}`;
  const units = Uint16Array.from({ length: text.length }, (_, at) => text.charCodeAt(at));
  return `c${sized(latin1(new Uint8Array(units.buffer)))}`;
}

/** @param {bigint} value */
function bigInt(value) {
  const hex = value === 0n ? "" : (value < 0n ? -value : value).toString(16);
  const pairs = hex.padStart(Math.ceil(hex.length / 16) * 16, "0").match(/../g) ?? [];
  const bytes = Uint8Array.from(pairs.reverse(), (pair) => parseInt(pair, 16));
  return varint(bytes.length * 2 + Number(value < 0n)) + latin1(bytes);
}

/**
 * Only a change of size shows it, so that is tried on a copy. A view of fixed length does not grow, and cannot shrink.
 * @param {View} view
 */
function followsItsBuffer(view) {
  const [copy, step] = [structuredClone(view), view instanceof DataView ? 1 : view.BYTES_PER_ELEMENT];
  const end = view.byteOffset + view.byteLength;
  copy.buffer.resize(view.byteLength > 0 ? end - step : Math.min(end + step, view.buffer.maxByteLength));
  try {
    // Each of these throws for a view that is out of bounds.
    const left = copy instanceof DataView ? copy.byteLength : copy.slice().byteLength;
    return left !== view.byteLength;
  } catch {
    return false;
  }
}

/** Each character of `parts` is a byte. The letters are V8's tags. */
class Writer {
  parts = ["\xff\x0f"];
  /** Their bytes can only be awaited, so each has a place in `parts` kept for it. */
  blobs = /** @type {[place: number, blob: Blob][]} */ ([]);
  #ids = /** @type {Map<unknown, number>} */ (new Map());

  /** @param {string} bytes */
  #add(bytes) {
    this.parts.push(bytes);
  }

  /** @param {unknown} value */
  value(value) {
    if (value === undefined) this.#add("_");
    else if (value === null) this.#add("0");
    else if (typeof value === "boolean") this.#add(value ? "T" : "F");
    else if (typeof value === "string") this.#add(string(value));
    else if (typeof value === "bigint") this.#add(`Z${bigInt(value)}`);
    else if (typeof value === "number") this.#add(Object.is(value | 0, value) ? `I${varint(((value << 1) ^ (value >> 31)) >>> 0)}` : `N${double(value)}`);
    else if (this.#ids.has(value)) this.#add(`^${varint(this.#ids.get(value) ?? 0)}`);
    else {
      // A view follows its buffer, and is numbered after it.
      if (ArrayBuffer.isView(value)) this.value(value.buffer);
      this.#ids.set(value, this.#ids.size);
      this.#object(value);
    }
  }

  /** @param {object} value */
  #object(value) {
    if (Object.getPrototypeOf(value) === Object.prototype) this.#properties("o", value, Object.keys(value), "{");
    else if (Array.isArray(value)) this.#array(value);
    else if (value instanceof Map) this.#items(";", [...value].flat(), ":");
    else if (value instanceof Set) this.#items("'", [...value], ",");
    else if (value instanceof Date) this.#add(`D${double(value.getTime())}`);
    else if (value instanceof Boolean) this.#add(value.valueOf() ? "y" : "x");
    else if (value instanceof Number) this.#add(`n${double(value.valueOf())}`);
    else if (value instanceof BigInt) this.#add(`z${bigInt(value.valueOf())}`);
    else if (value instanceof String) this.#add(`s${string(value.valueOf())}`);
    else if (value instanceof RegExp) {
      const flags = [...value.flags].reduce((bits, flag) => bits | (1 << REGEXP_FLAGS.indexOf(flag)), 0);
      this.#add(`R${string(value.source)}${varint(flags)}`);
    } else if (value instanceof ArrayBuffer) {
      const head = value.resizable ? `~${varint(value.byteLength)}${varint(value.maxByteLength)}` : `B${varint(value.byteLength)}`;
      this.#add(head + latin1(new Uint8Array(value)));
    } else if (ArrayBuffer.isView(value)) this.#view(/** @type {View} */ (value));
    else if (value instanceof Error && !(value instanceof DOMException)) this.#error(value);
    else this.#host(value);
  }

  /** @param {string} start @param {object} object @param {string[]} keys @param {string} end */
  #properties(start, object, keys, end) {
    this.#add(start);
    for (const key of keys) [key, Reflect.get(object, key)].forEach((part) => this.value(part));
    this.#add(end + varint(keys.length));
  }

  /** @param {string} start @param {unknown[]} items @param {string} end */
  #items(start, items, end) {
    this.#add(start);
    items.forEach((item) => this.value(item));
    this.#add(end + varint(items.length));
  }

  /** @param {unknown[]} array */
  #array(array) {
    const [keys, { length }] = [Object.keys(array), array];
    if (length === 0 || keys[length - 1] === `${length - 1}`) {
      this.#add(`A${varint(length)}`);
      array.forEach((item) => this.value(item));
      this.#properties("", array, keys.slice(length), "$");
    } else this.#properties(`a${varint(length)}`, array, keys, "@");
    this.#add(varint(length));
  }

  /** @param {View} view */
  #view(view) {
    const { buffer, byteOffset, byteLength } = view;
    const tracksLength = buffer.resizable && followsItsBuffer(view);
    const flags = Number(tracksLength) | (buffer.resizable ? 2 : 0);
    this.#add(`V${Reflect.get(VIEWS, view[Symbol.toStringTag])}${varint(byteOffset)}${varint(tracksLength ? 0 : byteLength)}${varint(flags)}`);
  }

  /**
   * V8's layout has room for a message, a stack and a cause. workerd's own keeps any name and property.
   * @param {Error} error
   */
  #error(error) {
    const keys = Object.getOwnPropertyNames(error);
    const isPlain = keys.every((key) => ["message", "stack", "cause"].includes(key)) && Object.keys(error).length === 0;
    if (isPlain && V8_ERRORS.has(error.name)) {
      this.#add(`r${V8_ERRORS.get(error.name)}`);
      if (keys.includes("message")) this.#add(`m${string(error.message)}`);
      if (typeof error.stack === "string") this.#add(`s${string(error.stack)}`);
      if (keys.includes("cause")) {
        this.#add("c");
        this.value(error.cause);
      }
      return this.#add(".");
    }
    const number = HOST_ERRORS.indexOf(error.name) + 1;
    this.#add(`\\${varint(HOST.Error)}${varint(number)}`);
    if (number === 0) this.value(error.name);
    this.value(error.message);
    this.value(Object.fromEntries(keys.filter((key) => key !== "name" && key !== "message").map((key) => [key, Reflect.get(error, key)])));
  }

  /** @param {object} value */
  #host(value) {
    /** @param {number} tag */
    const begin = (tag) => this.#add(`\\${varint(tag)}`);
    if (value instanceof DOMException) {
      begin(HOST.DOMException);
      this.#add([value.name, value.message, value.stack ?? ""].map(utf8).join(""));
    } else if (value instanceof Blob) {
      begin(HOST.Blob);
      this.#add(utf8(value.type) + varint(value.size));
      this.blobs.push([this.parts.push("") - 1, value]);
    } else if (value instanceof Headers) {
      begin(HOST.Headers);
      const lines = [...value].map(([name, text]) => varint(0) + utf8(name) + utf8(text));
      this.#add(varint(MUTABLE_HEADERS) + varint(lines.length) + lines.join(""));
    } else if (value instanceof Request) {
      begin(HOST.Request);
      const { url, method, headers, redirect, cf, cache } = value;
      this.#add(utf8(url));
      this.value({ method, headers, redirect, cf, cache });
    } else if (value instanceof Response) {
      begin(HOST.Response);
      const { status, statusText, headers, cf } = value;
      this.value(null);
      this.value({ status, statusText, headers, cf });
    } else throw new TypeError(`it holds a ${value.constructor?.name}`);
  }
}
