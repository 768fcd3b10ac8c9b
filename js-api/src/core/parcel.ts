// Bytes that become a message's body without being copied. A parcel is used once, and arrives as plain bytes.
import type { Bytes } from "../web/bytes.ts";
import { declareOps } from "./ops.ts";

declare const isParcel: unique symbol;
export interface Parcel {
  readonly [isParcel]: true;
}

/** Bytes, or a parcel of that many. */
export type Piece = Bytes | { readonly parcel: Parcel; readonly length: number };

const ops = declareOps<{
  op_parcel_of(buffer: ArrayBuffer): Parcel;
  op_parcel_open(parcel: Parcel): Bytes;
}>();

/** Below this a copy is cheaper. */
const MIN_PARCEL_BYTES = 64 * 1024;

/** For a piece that the caller has no more use for. It may leave its bytes empty. */
export function giveAway(piece: Piece): Bytes | Parcel {
  if (!ArrayBuffer.isView(piece)) return piece.parcel;
  return piece.length >= MIN_PARCEL_BYTES && piece.length === piece.buffer.byteLength ? ops.op_parcel_of(piece.buffer) : piece;
}

export function bytesOf(piece: Piece): Bytes {
  return ArrayBuffer.isView(piece) ? piece : ops.op_parcel_open(piece.parcel);
}
