// One run of a query: what a cursor and its iterators share. The statement itself is in Rust, on the row to give next.
import { core } from "ext:core/mod.js";
import { declareOps } from "../core/ops.ts";
import type { StorageHandle } from "./handle.ts";
import { type Cell, type Row, RowShape, shapeOf } from "./row-shape.ts";

type Binding = ArrayBufferView | string | number | null;

const ops = declareOps<{
  op_sql_exec(storage: number, text: string, bindings: Binding[], status: Float64Array): string;
  op_sql_read(storage: number, cursor: number, wantsMany: boolean, status: Float64Array): Cell[];
  op_sql_close(storage: number, cursor: number): void;
}>();

/** Ops leave their other results here. */
const status = new Float64Array(4);
const Status = { Cursor: 0, RowsRead: 1, RowsWritten: 2, WasCached: 3 } as const;
const DONE = 0;
const { isView } = ArrayBuffer;

function toBinding(value: unknown): Binding {
  if (typeof value === "string" || typeof value === "number" || isView(value)) return value;
  if (value === undefined || value === null) return null;
  if (typeof value === "bigint") throw new TypeError("Cannot convert a BigInt value to a number");
  return core.isAnyArrayBuffer(value) ? new Uint8Array(value) : `${value}`;
}

const abandoned = new FinalizationRegistry<readonly [storage: number, cursor: number]>(([storage, cursor]) => {
  try {
    ops.op_sql_close(storage, cursor);
  } catch {
    // The cursor went with its database or its object.
  }
});
// Bound now, so that Workers code cannot put itself in between and change the numbers.
const watch = abandoned.register.bind(abandoned);

/** Watching for collection is costly and most queries end before the next starts, so each is watched only from then. */
let unwatched: Query | undefined;

export class Query {
  rowsRead = 0;
  rowsWritten = 0;
  readonly wasCached: boolean;
  readonly #handle: StorageHandle;
  readonly #shape: RowShape;
  #cursor = DONE;
  /** Workers code may rename columns by changing this array. */
  #columnNames: string[] | undefined;
  #failure: { readonly error: unknown } | undefined;

  /** Converts `bindings` in place. */
  constructor(handle: StorageHandle, text: string, bindings: unknown[]) {
    for (let i = 0; i < bindings.length; i++) bindings[i] = toBinding(bindings[i]);
    const names = ops.op_sql_exec(handle.use(), text, bindings as Binding[], status);
    this.#takeStatus();
    this.wasCached = status[Status.WasCached] !== 0;
    this.#handle = handle;
    this.#shape = shapeOf(names);
    if (!this.done) Query.#watchLater(this);
  }

  static #watchLater(query: Query): void {
    if (unwatched?.done === false) watch(unwatched, [unwatched.#handle.context.id, unwatched.#cursor]);
    unwatched = query;
  }

  get done(): boolean {
    return this.#cursor === DONE;
  }

  get columnNames(): string[] {
    return (this.#columnNames ??= this.#shape.names.slice());
  }

  nextCells(): Cell[] | undefined {
    return this.done ? undefined : this.#read(false);
  }

  nextRow(): Row | undefined {
    return this.done ? undefined : this.#rowShape().build(this.#read(false), 0);
  }

  remainingRows(): Row[] {
    const rows: Row[] = [];
    const shape = this.#rowShape();
    const width = this.#shape.names.length;
    while (!this.done) {
      const cells = this.#read(true);
      for (let start = 0; start < cells.length; start += width) rows.push(shape.build(cells, start));
    }
    return rows;
  }

  close(): void {
    if (!this.done) ops.op_sql_close(this.#handle.use(), this.#cursor);
    this.#cursor = DONE;
  }

  #rowShape(): RowShape {
    const names = this.#columnNames;
    if (names === undefined || this.#shape.names.every((name, i) => name === names[i])) return this.#shape;
    return new RowShape(names.map(String));
  }

  #read(wantsMany: boolean): Cell[] {
    const storage = this.#handle.use();
    if (this.#failure !== undefined) throw this.#failure.error;
    try {
      const cells = ops.op_sql_read(storage, this.#cursor, wantsMany, status);
      this.#takeStatus();
      return cells;
    } catch (error) {
      this.#failure = { error };
      throw error;
    }
  }

  #takeStatus(): void {
    this.#cursor = status[Status.Cursor];
    this.rowsRead = status[Status.RowsRead];
    this.rowsWritten = status[Status.RowsWritten];
  }
}
