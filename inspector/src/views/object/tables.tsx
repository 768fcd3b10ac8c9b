import type { VNode } from "preact";
import { compact, count, plural } from "../../format.ts";
import { LIVE_MS, useCall } from "../../loading.ts";
import { Icon } from "../../parts/icon.tsx";
import { Await, Empty } from "../../parts/states.tsx";
import { type Column, Pager } from "../../parts/table.tsx";
import { objectLink, withQuery } from "../../route.ts";
import type { TableInfo } from "../../wire.ts";
import { Cells } from "./cells.tsx";
import type { TabProps } from "./object.tsx";

const PAGE_ROWS = 50;

export function Tables(props: TabProps): VNode {
  const { target, query, version } = props;
  const { facet } = target;
  return (
    <Await loaded={useCall("tables", target, LIVE_MS, version)}>
      {({ tables, keys }) => {
        const chosen = tables.find(({ name }) => name === query.get("table")) ?? tables[0];
        if (chosen === undefined) {
          return (
            <section class="card">
              <Empty icon="table" title="This object has no tables">
                {keys ? <>It has <a href={objectLink(target, "values", { facet })}>{plural(keys, "value")}</a> from <code>storage.put()</code>.</> : undefined}
              </Empty>
            </section>
          );
        }
        return (
          <div class="split">
            <nav class="choices" aria-label="Tables">
              {tables.map(({ name, rows, type }) => (
                <a key={name} href={objectLink(target, "tables", { facet, table: name })} title={name} aria-current={name === chosen.name ? "true" : undefined}>
                  <Icon name="table" />
                  <span class="name">{name}</span>
                  <span class="tally">{rows === null ? type : compact(rows)}</span>
                </a>
              ))}
            </nav>
            <TableRows key={chosen.name} {...props} table={chosen} />
          </div>
        );
      }}
    </Await>
  );
}

function TableRows({ target, query, version, table }: TabProps & { table: TableInfo }): VNode {
  const [offset, orderBy, descending] = [Number(query.get("offset")) || 0, query.get("order") ?? undefined, query.has("descending")];
  const page = useCall("rows", { ...target, table: table.name, offset, limit: PAGE_ROWS, orderBy, descending }, LIVE_MS, version);
  const headOf = (name: string): Pick<Column<unknown>, "title" | "sort"> => ({
    title: (
      <a href={withQuery({ order: name, descending: name === orderBy && !descending ? 1 : undefined, offset: undefined })}>
        {name}
        <small>{table.columns.find((column) => column.name === name)?.type}</small>
      </a>
    ),
    sort: name !== orderBy ? undefined : descending ? "descending" : "ascending",
  });
  return (
    <section class="card" aria-busy={page.isStale}>
      <Await loaded={page}>
        {(result) => (
          <>
            <Cells label={`Rows of ${table.name}`} result={result} offset={offset} headOf={headOf} />
            <Pager
              previous={offset > 0 ? withQuery({ offset: Math.max(0, offset - PAGE_ROWS) || undefined }) : undefined}
              next={result.truncated ? withQuery({ offset: offset + PAGE_ROWS }) : undefined}
            >
              {result.rows.length === 0 ? "No rows" : `Rows ${count(offset + 1)} to ${count(offset + result.rows.length)}${table.rows === null ? "" : ` of ${count(table.rows)}`}`}
            </Pager>
          </>
        )}
      </Await>
      <details class="schema">
        <summary>Schema</summary>
        <pre>{table.sql}</pre>
      </details>
    </section>
  );
}
