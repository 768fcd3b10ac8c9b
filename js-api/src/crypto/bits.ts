// Secrets whose length is not a whole number of bytes.
import type { Bytes } from "../web/bytes.ts";

/** A copy of the first `bits` bits, filled up with zeros to a whole byte. */
export function leadingBits(source: Uint8Array, bits: number): Bytes {
  const bytes = new Uint8Array(source.subarray(0, Math.ceil(bits / 8)));
  if (bits % 8 !== 0) bytes[bytes.length - 1] &= 0xff00 >> (bits % 8);
  return bytes;
}
