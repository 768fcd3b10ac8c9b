// Rows of SQL values. A row's number opens it in full.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { bytes } from "../../format.ts";
import { Dialog } from "../../parts/dialog.tsx";
import { type Column, Table } from "../../parts/table.tsx";
import type { Cell, Rows } from "../../wire.ts";

const CELL_CHARS = 200;
const OPENED_CHARS = 100_000;

const cut = (text: string, chars: number): string => (text.length > chars ? `${text.slice(0, chars)}…` : text);

function CellText({ cell, chars }: { cell: Cell; chars: number }): VNode {
  if (cell === null) return <i class="muted">NULL</i>;
  if (typeof cell === "string") return <bdi>{cut(cell, chars)}</bdi>;
  if (typeof cell === "number") return <span class="literal">{cell}</span>;
  if ("integer" in cell || "real" in cell) return <span class="literal">{"integer" in cell ? cell.integer : cell.real}</span>;
  const [kind, hex] = "blob" in cell ? ["blob", cell.blob] : ["not UTF-8", cell.text];
  return (
    <>
      <i class="muted">{kind}, {bytes(hex.length / 2)}</i> {cut(hex, chars)}
    </>
  );
}

interface CellsProps {
  label: string;
  result: Rows;
  offset?: number;
  headOf?: (column: string) => Pick<Column<unknown>, "title" | "sort">;
}

export function Cells({ label, result, offset = 0, headOf = (title) => ({ title }) }: CellsProps): VNode {
  const rows = result.rows.map((cells, place) => ({ cells, number: offset + place + 1 }));
  type Row = (typeof rows)[number];
  const [opened, open] = useState<Row>();
  const columns: Column<Row>[] = [
    { title: <span class="unseen">Row</span>, cell: (row) => <button class="quiet" aria-label={`Open row ${row.number}`} data-row onClick={() => open(row)}>{row.number}</button> },
    ...result.columns.map((name, place) => ({ ...headOf(name), cell: ({ cells }: Row) => <CellText cell={cells[place]} chars={CELL_CHARS} /> })),
  ];
  return (
    <>
      <Table label={label} look="cells" columns={columns} rows={rows} keyOf={({ number }) => number} />
      {opened && (
        <Dialog title={`Row ${opened.number}`} onClose={() => open(undefined)}>
          <dl class="record" tabIndex={0}>
            {result.columns.map((name, place) => (
              <>
                <dt>{name}</dt>
                <dd><pre><CellText cell={opened.cells[place]} chars={OPENED_CHARS} /></pre></dd>
              </>
            ))}
          </dl>
          <footer>
            <button>Close</button>
          </footer>
        </Dialog>
      )}
    </>
  );
}
