// The built-in class that holds pieces of bodies, for one owner. It knows nothing of what they belong to.
import { currentContext } from "../../core/context.ts";
import { declareOps } from "../../core/ops.ts";
import type { Parcel } from "../../core/parcel.ts";
import { DurableObject } from "../../objects/instance.ts";
import type { Bytes } from "../../web/bytes.ts";
import type { ObjectState } from "./sql.ts";

const ops = declareOps<{
  op_sql_read_blob(storage: number, table: string, column: string, rowid: number, offset: number, sizeBytes: number): Parcel;
}>();

const SCHEMA = `CREATE TABLE IF NOT EXISTS pieces (
  extent TEXT NOT NULL, number INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (extent, number));
CREATE TABLE IF NOT EXISTS peak (id INTEGER PRIMARY KEY, size INTEGER NOT NULL)`;
/** A volume that has fallen to this much of its peak size is written anew. */
const SPARSE_FRACTION = 1 / 4;

export class BodyVolume extends DurableObject {
  readonly #storage = (this.ctx as ObjectState).storage;

  put(extent: string, number: number, bytes: Bytes): void {
    this.#storage.sql.exec(SCHEMA);
    this.#storage.sql.exec("INSERT INTO pieces VALUES (?, ?, ?)", extent, number, bytes);
  }

  get(extent: string, number: number, offset: number, sizeBytes: number): Parcel {
    const select = "SELECT rowid FROM pieces WHERE extent = ? AND number = ?";
    const { rowid } = this.#storage.sql.exec<{ rowid: number }>(select, extent, number).one();
    return ops.op_sql_read_blob(currentContext().id, "pieces", "bytes", rowid, offset, sizeBytes);
  }

  async remove(extents: readonly string[]): Promise<void> {
    const { sql } = this.#storage;
    sql.exec(SCHEMA);
    const raise = "INSERT INTO peak VALUES (0, ?1) ON CONFLICT DO UPDATE SET size = max(size, ?1) RETURNING size";
    const peakBytes = sql.exec<{ size: number }>(raise, sql.databaseSize).one().size;
    for (const extent of extents) sql.exec("DELETE FROM pieces WHERE extent = ?", extent);
    if (sql.databaseSize > peakBytes * SPARSE_FRACTION) return;
    // Only this shrinks the file. It commits together with the pieces that go back in.
    const left = Array.from(sql.exec("SELECT * FROM pieces").raw<[string, number, Bytes]>());
    const emptied = this.#storage.deleteAll();
    for (const piece of left) this.put(...piece);
    await emptied;
  }
}
