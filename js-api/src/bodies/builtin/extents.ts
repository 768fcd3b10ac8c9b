// Where the bytes of an owner's bodies are: each extent in one of the owner's volumes, or in the server's bucket.
import { randomUuid } from "../../crypto/random.ts";
import { BUCKET, hasBucket } from "./bucket.ts";
import type { Cutter } from "./cutter.ts";
import { Permits } from "./permits.ts";
import type { Pieces } from "./reader.ts";
import type { Sql } from "./sql.ts";
import { Volumes } from "./volumes.ts";

/** What all of one owner's uploads may hold of pieces that they are gathering, and of pieces that they have sent. */
const GATHERING_BYTES = 256 * 1024 * 1024;
const IN_FLIGHT_BYTES = 32 * 1024 * 1024;

export interface Extent {
  readonly body: string;
  readonly start: number;
  readonly size: number;
  readonly id: string;
  /** Null in the bucket. */
  readonly volume: number | null;
}

/** Somewhere that holds extents. */
export interface Place {
  readonly extentBytes: number;
  /** How much is sent at a time. It divides `extentBytes`. */
  readonly pieceBytes: number;
  readonly piecesInFlight: number;
  /** For how long a piece may still arrive after its sender has gone. */
  readonly settleMs: number;
  /** Sets room aside, and gives the new extent's `volume`. */
  allot(sizeBytes: number): number | null;
  /** Takes back room that was set aside. */
  free(volume: number | null, sizeBytes: number): void;
  put(extent: Extent, number: number, bytes: Uint8Array): Promise<void>;
  open(extent: Extent, offset: number, lengthBytes: number): Pieces;
  /** False while an export needs them to stay. */
  remove(extents: readonly Extent[]): Promise<boolean>;
}

const SCHEMA = `CREATE TABLE IF NOT EXISTS body_extents (
  body TEXT NOT NULL, start INTEGER NOT NULL, size INTEGER NOT NULL, id TEXT NOT NULL, volume INTEGER,
  PRIMARY KEY (body, start)) WITHOUT ROWID`;

export class Extents {
  readonly #sql: Sql;
  readonly #volumes: Place;
  /** Of new extents. */
  readonly #place: Place;
  readonly #uploads: Permits;
  readonly #pieces: Permits;

  constructor(sql: Sql, ownerId: string) {
    this.#sql = sql;
    this.#volumes = new Volumes(sql, ownerId);
    this.#place = hasBucket() ? BUCKET : this.#volumes;
    this.#uploads = new Permits(GATHERING_BYTES / this.#place.pieceBytes);
    this.#pieces = new Permits(IN_FLIGHT_BYTES / this.#place.pieceBytes);
    sql.exec(SCHEMA);
  }

  get settleMs(): number {
    return this.#place.settleMs;
  }

  sizeOf(body: string): number {
    const select = "SELECT start + size AS end FROM body_extents WHERE body = ? ORDER BY start DESC LIMIT 1";
    return this.#sql.exec<{ end: number }>(select, body).toArray()[0]?.end ?? 0;
  }

  firstOf(body: string, limit: number): Extent[] {
    return this.#sql.exec<Extent>("SELECT * FROM body_extents WHERE body = ? LIMIT ? + 0", body, limit).toArray();
  }

  open(body: string, offset: number, maxBytes: number): Pieces {
    const select = "SELECT * FROM body_extents WHERE body = ? AND start <= ? ORDER BY start DESC LIMIT 1";
    const extent = this.#sql.exec<Extent>(select, body, offset).one();
    return this.#placeOf(extent).open(extent, offset - extent.start, Math.min(maxBytes, extent.start + extent.size - offset));
  }

  join(body: string, parts: readonly string[]): void {
    let start = 0;
    for (const part of parts) {
      const sizeBytes = this.sizeOf(part);
      this.#sql.exec("UPDATE body_extents SET body = ?, start = start + ? WHERE body = ?", body, start, part);
      start += sizeBytes;
    }
  }

  /** Sends a few pieces ahead of their acknowledgements. `beforeExtent` is called in the turn that records each extent. */
  async write(body: string, cutter: Cutter, lengthBytes: number | undefined, beforeExtent: () => void): Promise<void> {
    const inFlight: Promise<void>[] = [];
    await this.#uploads.take();
    try {
      for (let start = 0; await cutter.hasMore(); start += this.#place.extentBytes) {
        beforeExtent();
        await this.#fill(this.#add(body, start, (lengthBytes ?? Infinity) - start), cutter, inFlight);
      }
      await Promise.all(inFlight);
    } catch (error) {
      // So that no piece arrives after its removal.
      await Promise.allSettled(inFlight);
      throw error;
    } finally {
      this.#uploads.give();
    }
  }

  async remove(extents: readonly Extent[]): Promise<boolean> {
    for (const [place, held] of Map.groupBy(extents, (extent) => this.#placeOf(extent))) if (!(await place.remove(held))) return false;
    for (const extent of extents) {
      this.#sql.exec("DELETE FROM body_extents WHERE body = ? AND start = ?", extent.body, extent.start);
      this.#placeOf(extent).free(extent.volume, extent.size);
    }
    return true;
  }

  #placeOf({ volume }: Extent): Place {
    return volume === null ? BUCKET : this.#volumes;
  }

  /** The output gate keeps each piece from leaving before this row is durable. */
  #add(body: string, start: number, expectedBytes: number): Extent {
    const size = Math.min(expectedBytes, this.#place.extentBytes);
    const extent = { body, start, size, id: randomUuid(), volume: this.#place.allot(size) };
    this.#sql.exec("INSERT INTO body_extents VALUES (?, ?, ?, ?, ?)", body, start, size, extent.id, extent.volume);
    return extent;
  }

  async #fill(extent: Extent, cutter: Cutter, inFlight: Promise<void>[]): Promise<void> {
    const place = this.#place;
    let sentBytes = 0;
    for (let number = 0; sentBytes < extent.size && (await cutter.hasMore()); number++) {
      if (inFlight.length === place.piecesInFlight) await inFlight.shift();
      const piece = await cutter.next(place.pieceBytes);
      await this.#pieces.take();
      const put = place.put(extent, number, piece);
      // Its failure is reported when its turn to be awaited comes.
      put.then(this.#pieces.give, this.#pieces.give);
      inFlight.push(put);
      sentBytes += piece.length;
    }
    if (sentBytes === extent.size) return;
    this.#sql.exec("UPDATE body_extents SET size = ? WHERE body = ? AND start = ?", sentBytes, extent.body, extent.start);
    place.free(extent.volume, extent.size - sentBytes);
  }
}
