// What `sql.exec` returns.
import { assertInternal, defineInterface, illegalInvocation, INTERNAL, isObject } from "../core/conversions.ts";
import { markExperimental } from "./experimental.ts";
import { defineIterator, type Step, step, type StepIterator } from "./iterators.ts";
import type { Query } from "./query.ts";
import type { Cell, Row } from "./row-shape.ts";

const RowIterator = defineIterator<Row>("RowIterator");
const RawIterator = defineIterator<Cell[]>("RawIterator");

export class Cursor {
  readonly #query: Query;

  constructor(key: unknown, query: Query) {
    assertInternal(key);
    this.#query = query;
  }

  static #of(self: unknown): Query {
    if (!isObject(self) || !(#query in self)) throw illegalInvocation();
    return self.#query;
  }

  next(): Step<Row> {
    return step(Cursor.#of(this).nextRow());
  }

  toArray(): Row[] {
    return Cursor.#of(this).remainingRows();
  }

  one(): Row {
    const row = Cursor.#of(this).nextRow();
    if (row === undefined) throw new Error("Expected exactly one result from SQL query, but got no results.");
    if (this.#query.done) return row;
    this.#query.close();
    throw new Error("Expected exactly one result from SQL query, but got multiple results.");
  }

  close(): void {
    Cursor.#of(this).close();
  }

  [Symbol.dispose](): void {
    Cursor.#of(this).close();
  }

  [Symbol.iterator](): StepIterator<Row> {
    const query = Cursor.#of(this);
    return new RowIterator(INTERNAL, () => query.nextRow());
  }

  raw(): StepIterator<Cell[]> {
    const query = Cursor.#of(this);
    return new RawIterator(INTERNAL, () => query.nextCells());
  }

  get columnNames(): string[] {
    return Cursor.#of(this).columnNames;
  }

  get rowsRead(): number {
    return Cursor.#of(this).rowsRead;
  }

  get rowsWritten(): number {
    return Cursor.#of(this).rowsWritten;
  }

  get reusedCachedQueryForTest(): boolean {
    return Cursor.#of(this).wasCached;
  }
}

defineInterface(Cursor, "Cursor");
markExperimental(Cursor.prototype, ["reusedCachedQueryForTest"]);
