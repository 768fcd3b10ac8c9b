// A D1 database's SQL: queries with their outcomes as JSON, and the transactions around them.
import { currentContext } from "../../core/context.ts";
import { declareOps } from "../../core/ops.ts";
import type { Cell, Outcome } from "../wire.ts";

type Binding = Uint8Array | string | number | null;

const ops = declareOps<{
  op_d1_query(storage: number, sql: string, bindings: Binding[], maxBytes: number, packed: ArrayBuffer[] | undefined, status: Float64Array): string;
  op_d1_has_broken_references(storage: number): boolean;
  op_d1_enforce_references(storage: number, isOn: boolean): void;
  op_d1_commit_count(storage: number): number;
  op_sql_size(storage: number): number;
  op_storage_begin(storage: number, spansTurns: boolean): void;
  op_storage_end(storage: number, keep: boolean): void;
}>();

/** For all the results of one call. */
const MAX_RESULT_BYTES = 256_000_000;
const BROKEN_REFERENCES = "FOREIGN KEY constraint failed: SQLITE_CONSTRAINT (extended: SQLITE_CONSTRAINT_FOREIGNKEY)";
const FIRST_BROKEN_REFERENCE = `SELECT "table", parent FROM pragma_foreign_key_check LIMIT 1`;

const status = new Float64Array(6);
const hex = (number: number, digits: number): string => number.toString(16).padStart(digits, "0");

function toBinding(value: Cell): Binding {
  if (typeof value === "string" || typeof value === "number" || value === null) return value;
  if (Array.isArray(value)) return new Uint8Array(value);
  throw new TypeError("A parameter must be a number, a string, null or an array of bytes.");
}

export class Connection {
  readonly #storage = currentContext().id;
  /** Undefined when it has to be read again. */
  #sizeBytes: number | undefined;
  #lastBookmarkMicroseconds = 0;
  #checksReferencesLast = false;

  begin(spansTurns: boolean): void {
    ops.op_storage_begin(this.#storage, spansTurns);
  }

  /** For the open transaction, so that a dump may fill a table before the one that it refers to exists. */
  checkReferencesLast(): void {
    ops.op_d1_enforce_references(this.#storage, false);
    this.#checksReferencesLast = true;
  }

  /** Throws, with the transaction still open, where SQLite's commit would fail and reset the object. */
  commit(): void {
    if (ops.op_d1_has_broken_references(this.#storage)) throw new Error(BROKEN_REFERENCES);
    if (this.#checksReferencesLast) {
      const [, cells] = JSON.parse(this.run(FIRST_BROKEN_REFERENCE, [], 0)) as Outcome;
      if (cells.length > 0) throw new Error(`FOREIGN KEY constraint failed: a row of ${cells[0]} has no match in ${cells[1]}`);
    }
    this.#end(true);
  }

  rollBack(): void {
    this.#sizeBytes = undefined;
    this.#end(false);
  }

  #end(keep: boolean): void {
    ops.op_storage_end(this.#storage, keep);
    if (this.#checksReferencesLast) ops.op_d1_enforce_references(this.#storage, true);
    this.#checksReferencesLast = false;
  }

  /** Returns an `Outcome`. `usedBytes` is the size of the call's earlier ones. Given `packed`, many cells go there. */
  run(sql: string, parameters: readonly Cell[], usedBytes: number, packed?: ArrayBuffer[]): string {
    const sizeBefore = (this.#sizeBytes ??= ops.op_sql_size(this.#storage));
    const room = Math.max(0, MAX_RESULT_BYTES - usedBytes);
    const startedMs = Date.now();
    const rows = ops.op_d1_query(this.#storage, sql, parameters.map(toBinding), room, packed, status);
    const durationMs = Math.max(0, Date.now() - startedMs);
    const [read, written, changes, lastRowId, hasNewRowId, isWriting] = status;
    if (isWriting) this.#sizeBytes = ops.op_sql_size(this.#storage);
    const changed = changes !== 0 || hasNewRowId !== 0 || this.#sizeBytes !== sizeBefore;
    return `[${rows},${durationMs},${changes},${lastRowId},${changed},${this.#sizeBytes},${read},${written}]`;
  }

  /** Sorts after every earlier one: by the number of commits so far, then by the time. It takes no write. */
  nextBookmark(): string {
    const commits = hex(ops.op_d1_commit_count(this.#storage), 16);
    this.#lastBookmarkMicroseconds = Math.max(this.#lastBookmarkMicroseconds + 1, Date.now() * 1000);
    return `${commits.slice(0, 8)}-${commits.slice(8)}-00000000-${hex(this.#lastBookmarkMicroseconds, 32)}`;
  }
}
