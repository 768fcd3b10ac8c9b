// What `storage.put()` stored, decoded.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { bytes, plural } from "../../format.ts";
import { LIVE_MS, useCall } from "../../loading.ts";
import { Dialog } from "../../parts/dialog.tsx";
import { SearchBox } from "../../parts/fields.tsx";
import { Await, Empty } from "../../parts/states.tsx";
import { type Column, CursorPager, Table } from "../../parts/table.tsx";
import { replace, withQuery } from "../../route.ts";
import type { StoredValue } from "../../wire.ts";
import type { TabProps } from "./object.tsx";
import { valueText } from "./value-text.ts";

const PAGE_VALUES = 50;

export function Values({ target, query, version }: TabProps): VNode {
  const [prefix, cursor] = [query.get("q") ?? undefined, query.get("cursor") ?? undefined];
  const page = useCall("values", { ...target, prefix, cursor, limit: PAGE_VALUES }, LIVE_MS, version);
  const [opened, open] = useState<StoredValue>();
  const columns: Column<StoredValue>[] = [
    { title: "Key", look: "name", cell: (row) => <button class="link mono" title={row.key} data-row onClick={() => open(row)}>{row.key || '""'}</button> },
    { title: "Value", look: "main mono", cell: ({ text, error }) => (error === undefined ? <bdi>{text}</bdi> : <i class="muted">{error}</i>) },
    { title: "Size", look: "number", cell: ({ sizeBytes }) => bytes(sizeBytes) },
  ];
  return (
    <section class="card" aria-busy={page.isStale}>
      <header>
        <SearchBox label="Keys that start with" value={prefix ?? ""} onSearch={(q) => replace(withQuery({ q, cursor: undefined }))} />
      </header>
      <Await loaded={page}>
        {({ values, cursor: next }) =>
          values.length === 0 && cursor === undefined ? (
            <Empty icon="search" title={prefix ? "No key starts with that" : "This object has no values"}>
              What it stores with <code>storage.put()</code> appears here.
            </Empty>
          ) : (
            <>
              <Table label="Values" columns={columns} rows={values} keyOf={({ key }) => key} />
              <CursorPager cursor={cursor} next={page.isStale ? null : next}>
                {plural(values.length, "value")} on this page, in order of key
              </CursorPager>
            </>
          )
        }
      </Await>
      {opened && (
        <Dialog title={opened.key} onClose={() => open(undefined)}>
          <pre class="record" tabIndex={0}>{opened.error ?? valueText(opened.value)}</pre>
          <footer>
            <button>Close</button>
          </footer>
        </Dialog>
      )}
    </section>
  );
}
