// A query's outcome, in the shapes that the binding returns.
import { declareOps } from "../core/ops.ts";
import { shapeOf } from "../storage/row-shape.ts";
import type { Answer, Cell, Outcome } from "./wire.ts";

const ops = declareOps<{ op_d1_unpack(bytes: Uint8Array): [...Cell[][], json: string] }>();
const { parse } = JSON;

export type Row = Record<string, unknown>;

export interface Result {
  readonly success: true;
  readonly meta: Readonly<Record<string, unknown>>;
  readonly results: Row[];
}

export function readAnswer(body: string | Uint8Array): Answer {
  if (typeof body === "string") return parse(body) as Answer;
  const unpacked = ops.op_d1_unpack(body);
  const answer = parse(unpacked.pop() as string) as Answer;
  let next = 0;
  for (const outcome of answer[0]) outcome[1] ??= unpacked[next++] as Cell[];
  return answer;
}

export function metaOf([, , duration, changes, lastRowId, changed, size, read, written]: Outcome): Result["meta"] {
  return {
    // Code that looks at this does so to tell a local database from Cloudflare's.
    served_by: "miniflare.db",
    served_by_primary: true,
    total_attempts: 1,
    timings: { sql_duration_ms: duration },
    duration,
    changes,
    last_row_id: lastRowId,
    changed_db: changed,
    size_after: size,
    rows_read: read,
    rows_written: written,
  };
}

export function columnsOf([names]: Outcome): string[] {
  return shapeOf(names).names.slice();
}

export function arraysOf([names, cells]: Outcome): Cell[][] {
  const width = shapeOf(names).names.length;
  const rows: Cell[][] = [];
  for (let start = 0; start < cells.length; start += width) rows.push(cells.slice(start, start + width));
  return rows;
}

export function rowAt([names, cells]: Outcome, start: number): Row {
  const shape = shapeOf(names);
  // Assigning to that name would set the row's prototype.
  if (names.includes("__proto__")) return Object.fromEntries(shape.names.map((name, i) => [name, cells[start + i]]));
  return shape.build(cells as never[], start);
}

export function resultOf(outcome: Outcome): Result {
  const [names, cells] = outcome;
  const shape = shapeOf(names);
  const isPlain = !names.includes("__proto__");
  const results: Row[] = [];
  for (let start = 0; start < cells.length; start += shape.names.length) {
    results.push(isPlain ? shape.build(cells as never[], start) : rowAt(outcome, start));
  }
  return { success: true, meta: metaOf(outcome), results };
}
