// `node:string_decoder`. The npm package takes no typed arrays and knows no base64url.
import { concatBytes, viewBytes } from "../web/bytes.ts";
import { Buffer } from "./buffer/buffer.ts";
import { type Encoding, encodingNamed } from "./buffer/encodings.ts";
import { invalidArgType, invalidThis } from "./errors.ts";

/** The start of a character, and the length that it will have. */
interface Unfinished {
  readonly encoding: Encoding;
  held: Uint8Array;
  total: number;
}

const UNFINISHED = Symbol("kNativeDecoder");
const NOTHING = new Uint8Array(0);

interface Decoder {
  encoding: string;
  [UNFINISHED]?: Unfinished;
}

function stateOf(decoder: Decoder | undefined): Unfinished {
  const state = decoder?.[UNFINISHED];
  if (state === undefined) throw invalidThis("StringDecoder");
  return state;
}

/** How many of the last bytes begin a character, and how long that character is. */
function measureTail(
  bytes: Uint8Array,
  { name }: Encoding,
  heldBefore: number,
): readonly [held: number, total: number] {
  const { length } = bytes;
  if (name === "utf8") {
    for (let held = 1; held <= Math.min(3, length); held++) {
      const byte = bytes[length - held];
      if (byte >> 6 === 0b10) continue;
      const total = byte >> 5 === 0b110 ? 2 : byte >> 4 === 0b1110 ? 3 : byte >> 3 === 0b11110 ? 4 : 0;
      return held < total ? [held, total] : [0, 0];
    }
  } else if (name === "utf16le") {
    const odd = length % 2;
    // As in workerd, a first surrogate is not held if it came in two pieces, or together with an odd byte.
    const mayHold = odd ? length === 3 && heldBefore === 2 : length > 2 || (length === 2 && heldBefore !== 1);
    if (mayHold && (bytes[length - odd - 1] & 0xfc) === 0xd8) return [2 + odd, 4];
    if (odd) return [1, 2];
  } else if (name.startsWith("base64") && length % 3 > 0) return [length % 3, 3];
  return [0, 0];
}

function write(this: Decoder, input: unknown): string {
  if (typeof input === "string") return input;
  if (!ArrayBuffer.isView(input)) throw invalidArgType("buf", ["Buffer", "TypedArray", "DataView", "string"], input);
  const state = stateOf(this);
  const bytes = state.held.length === 0 ? viewBytes(input) : concatBytes([state.held, viewBytes(input)]);
  const [held, total] = measureTail(bytes, state.encoding, state.held.length);
  state.held = held === 0 ? NOTHING : new Uint8Array(bytes.subarray(-held));
  state.total = total;
  return state.encoding.toText(held === 0 ? bytes : bytes.subarray(0, -held));
}

// Not a class, since libraries inherit from it with `StringDecoder.call(this)`.
export const StringDecoder = function (this: Decoder, name?: string): void {
  const encoding = encodingNamed(name);
  this.encoding = encoding.name;
  this[UNFINISHED] = { encoding, held: NOTHING, total: 0 };
} as unknown as new (name?: string) => { write(bytes: ArrayBufferView): string; end(bytes?: ArrayBufferView): string };

Object.assign(StringDecoder.prototype, {
  write,

  end(this: Decoder, input?: unknown): string {
    const text = input === undefined ? "" : write.call(this, input);
    const state = stateOf(this);
    const rest = state.encoding.toText(state.held);
    Object.assign(state, { held: NOTHING, total: 0 });
    return text + rest;
  },

  text(this: Decoder, input: Uint8Array, offset?: number): string {
    Object.assign(stateOf(this), { held: NOTHING, total: 0 });
    return write.call(this, input.slice(offset));
  },
});

const views: Record<string, (state: Unfinished) => unknown> = {
  lastChar: ({ held }) => Buffer.concat([held], 4),
  lastNeed: ({ held, total }) => total - held.length,
  lastTotal: ({ total }) => total,
};
for (const [name, view] of Object.entries(views)) {
  Object.defineProperty(StringDecoder.prototype, name, {
    enumerable: true,
    get(this: Decoder) {
      return view(stateOf(this));
    },
  });
}
