// What passes between a D1 binding and its database, as JSON. Many cells go packed before it, and are `null` in it.
export type Cell = number[] | string | number | null;

export interface Query {
  readonly sql: string;
  readonly params?: readonly Cell[] | null;
}

export type Outcome = [
  /** Each is followed by a zero. */
  columnNames: string,
  /** One row after another. */
  cells: Cell[],
  durationMs: number,
  changes: number,
  lastRowId: number,
  changedDatabase: boolean,
  sizeBytes: number,
  rowsRead: number,
  rowsWritten: number,
];

export type Answer = [outcomes: Outcome[], bookmark: string | null];
