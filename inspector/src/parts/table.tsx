// Tables, and the buttons that page through them.
import type { ComponentChildren, VNode } from "preact";
import { withQuery } from "../route.ts";

export interface Column<Row> {
  readonly title: ComponentChildren;
  readonly cell: (row: Row) => ComponentChildren;
  /** "number" aligns right, "main" takes the spare width, and "extra" goes in a narrow window. */
  readonly look?: string;
  readonly sort?: "ascending" | "descending";
}

interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  /** A row keeps its element, and so the focus, while others come and go. */
  keyOf: (row: Row, place: number) => string | number;
  look?: string;
}

export function Table<Row>({ label, columns, rows, keyOf, look }: TableProps<Row>): VNode {
  return (
    <div class="scroller">
      <table aria-label={label} class={look}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col" class={column.look} aria-sort={column.sort}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, place) => (
            <tr key={keyOf(row, place)}>
              {columns.map((column) => (
                <td class={column.look}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagerProps {
  /** Addresses. */
  previous?: string;
  next?: string;
  previousName?: string;
  children?: ComponentChildren;
}

export function Pager({ previous, next, previousName = "Previous", children }: PagerProps): VNode {
  const button = (name: string, key: string, address?: string): VNode => (
    <a class="button" role="link" href={address} aria-disabled={address === undefined} data-key={key}>
      {name}
    </a>
  );
  return (
    <footer class="pager">
      <span>{children}</span>
      {(previous ?? next) !== undefined && [button(previousName, "p", previous), button("Next", "n", next)]}
    </footer>
  );
}

/** Cursors lead only forward, so the way back is remembered. A page that was opened by its address leads to the first. */
const addressBefore = new Map<string, string>();

export function CursorPager({ cursor, next, children }: { cursor?: string; next: string | null; children?: ComponentChildren }): VNode {
  const before = addressBefore.get(withQuery({}));
  if (next !== null) addressBefore.set(withQuery({ cursor: next }), withQuery({}));
  return (
    <Pager
      previous={cursor === undefined ? undefined : (before ?? withQuery({ cursor: undefined }))}
      previousName={cursor === undefined || before !== undefined ? "Previous" : "First"}
      next={next === null ? undefined : withQuery({ cursor: next })}
    >
      {children}
    </Pager>
  );
}
