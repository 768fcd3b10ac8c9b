// Random bytes and UUIDs, which only a handler may ask for.
import { currentContext } from "../core/context.ts";
import type { Bytes } from "../web/bytes.ts";
import { ops } from "./ops.ts";

const POOL_BYTES = 4096;
/** Smaller requests share one system call. */
const POOLED_BYTES = 256;

// Empty in the snapshot, so no two isolates start with the same bytes.
const pool = new Uint8Array(POOL_BYTES);
let used = POOL_BYTES;

/** Returns where in the pool `count` unused bytes start. */
function draw(count: number): number {
  if (used + count > POOL_BYTES) {
    ops.op_random_fill(pool);
    used = 0;
  }
  used += count;
  return used - count;
}

export function fillRandom(target: Bytes): Bytes {
  currentContext();
  const { length } = target;
  if (length > POOLED_BYTES) ops.op_random_fill(target);
  else for (let i = 0, start = draw(length); i < length; i++) target[i] = pool[start + i];
  return target;
}

const HEX_CODES = Uint8Array.from("0123456789abcdef", (digit) => digit.charCodeAt(0));
/** Where each byte's two digits go. */
const UUID_PLACES = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
const uuidCodes = Array.from({ length: 36 }, () => "-".charCodeAt(0));

export function randomUuid(): string {
  currentContext();
  const start = draw(UUID_PLACES.length);
  // Version 4, variant 1.
  pool[start + 6] = (pool[start + 6] & 0x0f) | 0x40;
  pool[start + 8] = (pool[start + 8] & 0x3f) | 0x80;
  for (let i = 0; i < UUID_PLACES.length; i++) {
    uuidCodes[UUID_PLACES[i]] = HEX_CODES[pool[start + i] >> 4];
    uuidCodes[UUID_PLACES[i] + 1] = HEX_CODES[pool[start + i] & 0x0f];
  }
  return String.fromCharCode(...uuidCodes);
}
