// An owner's side of its volumes: the objects that hold the pieces of its extents.
import { callWithBytes } from "../../builtin-classes/byte-calls.ts";
import { builtinObject } from "../../builtin-classes/object.ts";
import { declareOps } from "../../core/ops.ts";
import type { Parcel, Piece } from "../../core/parcel.ts";
import { builtinRoute, type Route } from "../../core/route.ts";
import type { Bytes } from "../../web/bytes.ts";
import type { Extent, Place } from "./extents.ts";
import type { Pieces } from "./reader.ts";
import type { Sql } from "./sql.ts";

const ops = declareOps<{
  op_popular_find(key: string): Parcel | null;
  op_popular_offer(key: string, piece: Bytes): void;
}>();

const CLASS = "BodyVolume";
/** Small enough for another node to load without a long wait. */
const VOLUME_BYTES = 64 * 1024 * 1024;
/** How many volumes take turns at new extents, so that several threads share the work. */
const OPEN_VOLUMES = 4;
/** Part of the stored form. */
const PIECE_BYTES = 512 * 1024;
const PIECES_READ_AHEAD = 2;
/** With more readers than this, each holds only the piece that it is sending. */
const MAX_READERS_AHEAD = 16;

export class Volumes implements Place {
  readonly extentBytes = 16 * PIECE_BYTES;
  readonly pieceBytes = PIECE_BYTES;
  readonly piecesInFlight = 8;
  readonly settleMs = 2000;
  readonly #sql: Sql;
  readonly #ownerId: string;
  #turn = 0;
  readonly #readers = new Set<object>();

  constructor(sql: Sql, ownerId: string) {
    this.#sql = sql;
    this.#ownerId = ownerId;
    sql.exec(`CREATE TABLE IF NOT EXISTS body_volumes (number INTEGER PRIMARY KEY, size INTEGER NOT NULL);
      CREATE INDEX IF NOT EXISTS body_volumes_by_size ON body_volumes (size)`);
  }

  allot(sizeBytes: number): number {
    const select = "SELECT number FROM body_volumes WHERE size <= ? ORDER BY size DESC LIMIT 1 OFFSET ?";
    const { number } =
      this.#sql.exec<{ number: number }>(select, VOLUME_BYTES - sizeBytes, this.#turn++ % OPEN_VOLUMES).toArray()[0] ??
      this.#sql.exec<{ number: number }>("INSERT INTO body_volumes (size) VALUES (0) RETURNING number").one();
    this.free(number, -sizeBytes);
    return number;
  }

  free(volume: number | null, sizeBytes: number): void {
    this.#sql.exec("UPDATE body_volumes SET size = size - ? WHERE number = ?", sizeBytes, volume);
  }

  put({ id, volume }: Extent, number: number, bytes: Uint8Array): Promise<void> {
    return callWithBytes(builtinRoute(CLASS, this.#nameOf(volume)), ["put", id, number], bytes);
  }

  open({ id, volume }: Extent, offset: number, lengthBytes: number): Pieces {
    const [route, end] = [builtinRoute(CLASS, this.#nameOf(volume)), offset + lengthBytes];
    const asked: Promise<Piece>[] = [];
    const readers = this.#readers.add(asked);
    return {
      lengthBytes,
      async read() {
        while (asked.length <= (readers.size > MAX_READERS_AHEAD ? 0 : PIECES_READ_AHEAD) && offset < end) {
          const sizeBytes = Math.min(PIECE_BYTES - (offset % PIECE_BYTES), end - offset);
          asked.push(readPiece(route, id, offset, sizeBytes));
          asked.at(-1)!.catch(() => {});
          offset += sizeBytes;
        }
        return await asked.shift();
      },
      cancel() {
        offset = end;
        asked.length = 0;
        readers.delete(asked);
      },
    };
  }

  async remove(extents: readonly Extent[]): Promise<boolean> {
    const groups = [...Map.groupBy(extents, ({ volume }) => volume)];
    await Promise.all(groups.map(([volume, held]) => builtinObject(CLASS, this.#nameOf(volume)).call("remove", held.map(({ id }) => id))));
    return true;
  }

  #nameOf(volume: number | null): string {
    return `${this.#ownerId}/${volume}`;
  }
}

/** The range lies within one piece. */
async function readPiece(volume: Route, extent: string, offset: number, length: number): Promise<Piece> {
  const key = `${extent}/${offset}/${length}`;
  const parcel = ops.op_popular_find(key);
  if (parcel !== null) return { parcel, length };
  const bytes = await callWithBytes<Bytes>(volume, ["get", extent, Math.floor(offset / PIECE_BYTES), offset % PIECE_BYTES, length]);
  ops.op_popular_offer(key, bytes);
  return bytes;
}
