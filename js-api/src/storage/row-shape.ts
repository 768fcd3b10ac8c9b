// Turns cells into row objects. A set of columns that is used much gets a function of its own, in which V8 builds each
// row in one step.
import { declareOps } from "../core/ops.ts";

export type Cell = ArrayBuffer | string | number | null;
export type Row = Record<string, Cell>;
type RowBuilder = (cells: readonly Cell[], start: number) => Row;

const ops = declareOps<{ op_sql_compile_row_builder(body: string): () => RowBuilder }>();

const ROWS_BEFORE_COMPILING = 256;
const MAX_SHAPES = 1024;
/** A column without an alias is named by its expression, which can be long. */
const MAX_KEPT_NAME_CHARS = 4096;
const { stringify } = JSON;

export class RowShape {
  #rowsBuilt = 0;
  #compiled: RowBuilder | undefined;

  constructor(readonly names: readonly string[]) {}

  build(cells: readonly Cell[], start: number): Row {
    if (this.#compiled !== undefined) return this.#compiled(cells, start);
    // A literal may not have `__proto__` twice.
    if (++this.#rowsBuilt === ROWS_BEFORE_COMPILING && !this.names.includes("__proto__")) {
      const properties = this.names.map((name, i) => `${stringify(name)}: cells[start + ${i}]`);
      this.#compiled = ops.op_sql_compile_row_builder(`return (cells, start) => ({ ${properties.join()} })`)();
    }
    const row: Row = {};
    for (let i = 0; i < this.names.length; i++) row[this.names[i]] = cells[start + i];
    return row;
  }
}

const NO_COLUMNS = new RowShape([]);
const shapes = new Map<string, RowShape>();

/** Each of the `names` is followed by a zero. */
export function shapeOf(names: string): RowShape {
  if (names === "") return NO_COLUMNS;
  let shape = shapes.get(names);
  if (shape === undefined) {
    shape = new RowShape(names.slice(0, -1).split("\0"));
    if (shapes.size === MAX_SHAPES) shapes.clear();
    if (names.length <= MAX_KEPT_NAME_CHARS) shapes.set(names, shape);
  }
  return shape;
}
