// What `sql.exec` returns.
import { assertInternal, defineInterface, INTERNAL } from "../core/conversions.ts";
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

  next(): Step<Row> {
    return step(this.#query.nextRow());
  }

  toArray(): Row[] {
    return this.#query.remainingRows();
  }

  one(): Row {
    const row = this.#query.nextRow();
    if (row === undefined) throw new Error("Expected exactly one result from SQL query, but got no results.");
    if (this.#query.done) return row;
    this.#query.close();
    throw new Error("Expected exactly one result from SQL query, but got multiple results.");
  }

  close(): void {
    this.#query.close();
  }

  [Symbol.iterator](): StepIterator<Row> {
    return new RowIterator(INTERNAL, () => this.#query.nextRow());
  }

  raw(): StepIterator<Cell[]> {
    return new RawIterator(INTERNAL, () => this.#query.nextCells());
  }

  get columnNames(): string[] {
    return this.#query.columnNames;
  }

  get rowsRead(): number {
    return this.#query.rowsRead;
  }

  get rowsWritten(): number {
    return this.#query.rowsWritten;
  }

  get reusedCachedQueryForTest(): boolean {
    return this.#query.wasCached;
  }
}

defineInterface(Cursor, "Cursor");
markExperimental(Cursor.prototype, ["reusedCachedQueryForTest"]);
