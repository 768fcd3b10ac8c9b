// Classes, their objects, and the search across them.
import type { VNode } from "preact";
import { bytes, count, plural, shortId } from "../format.ts";
import { useCall } from "../loading.ts";
import { SearchBox, Switch } from "../parts/fields.tsx";
import { Heading } from "../parts/heading.tsx";
import { nameOf, NONE, ObjectLink, StateBadge, When, whyAwake } from "../parts/labels.tsx";
import { Await, Empty, Warnings } from "../parts/states.tsx";
import { type Column, CursorPager, Table } from "../parts/table.tsx";
import { useProject } from "../project.ts";
import { classLink, replace, withQuery } from "../route.ts";
import type { Class, ClassTotals, Listed } from "../wire.ts";
import { SIDE_MS } from "./side.tsx";

const PAGE_OBJECTS = 50;
const FOUND_OBJECTS = 10;

const CLASS_COLUMNS: Column<ClassTotals>[] = [
  { title: "Class", look: "main", cell: (of) => <a href={classLink(of)} data-row>{of.class}</a> },
  { title: "Worker", look: "muted extra", cell: ({ worker }) => worker },
  { title: "Objects with data", look: "number", cell: ({ objects }) => count(objects) },
  { title: "Awake", look: "number", cell: ({ awake }) => count(awake) },
  { title: "WebSockets", look: "number", cell: ({ sockets }) => count(sockets) },
  { title: "Size", look: "number", cell: ({ sizeBytes }) => bytes(sizeBytes) },
];

function NoClasses(): VNode {
  return (
    <Empty icon="object" title="This project has no Durable Object classes">
      Export one from the Worker, and name it in the Wrangler configuration.
    </Empty>
  );
}

export function Classes(): VNode {
  const loaded = useCall("classes", {});
  return (
    <>
      <Heading title="Classes" />
      <Warnings warnings={loaded.data?.warnings} />
      <section class="card">
        <Await loaded={loaded}>{({ classes }) => (classes.length === 0 ? <NoClasses /> : <Table label="Classes" columns={CLASS_COLUMNS} rows={classes} keyOf={(of) => classLink(of)} />)}</Await>
      </section>
    </>
  );
}

function Objects({ label, objects }: { label: string; objects: readonly Listed[] }): VNode {
  const owner: Column<Listed> = { title: "Owner", cell: ({ node }) => (node === null ? NONE : `node ${node}`) };
  const columns: Column<Listed>[] = [
    { title: "Name", look: "name", cell: (object) => <ObjectLink target={object} name={nameOf(object)} isRow /> },
    { title: "Id", look: "mono muted extra", cell: ({ id }) => shortId(id) },
    { title: "State", look: "main", cell: (object) => <><StateBadge object={object} /> <span class="muted" title={whyAwake(object)}>{whyAwake(object)}</span></> },
    ...(useProject().isCluster ? [owner] : []),
    { title: "Next alarm", look: "number", cell: ({ alarm }) => <When timeMs={alarm} /> },
    { title: "WebSockets", look: "number", cell: ({ sockets }) => (sockets > 0 ? count(sockets) : <span class="muted">{NONE}</span>) },
    { title: "Size", look: "number", cell: ({ sizeBytes }) => bytes(sizeBytes) },
  ];
  return <Table label={label} columns={columns} rows={objects} keyOf={({ id }) => id} />;
}

export function ClassObjects({ of, query }: { of: Class; query: URLSearchParams }): VNode {
  const [search, cursor, awake] = [query.get("q") ?? undefined, query.get("cursor") ?? undefined, query.has("awake") || undefined];
  const page = useCall("list", { ...of, search, awake, cursor, limit: PAGE_OBJECTS });
  const totals = useCall("classes", {}, SIDE_MS).data?.classes.find((known) => classLink(known) === classLink(of));
  const isFiltered = search !== undefined || awake;
  return (
    <>
      <Heading title={of.class} crumbs={[["Classes", "#/classes"]]} about={totals ? `${plural(totals.objects, "object")} with data · ${count(totals.awake)} awake · ${bytes(totals.sizeBytes)}` : NONE}>
        <Switch label="Awake only" isOn={awake ?? false} onChange={(isOn) => replace(withQuery({ awake: isOn ? 1 : undefined, cursor: undefined }))} />
        <SearchBox label="Search by name or id" value={search ?? ""} onSearch={(q) => replace(withQuery({ q, cursor: undefined }))} />
      </Heading>
      <Warnings warnings={page.data?.warnings} />
      <section class="card" aria-busy={page.isStale}>
        <Await loaded={page}>
          {({ objects, cursor: next }) => (
            <>
              {objects.length > 0 ? (
                <Objects label="Objects" objects={objects} />
              ) : (
                <Empty icon={isFiltered ? "search" : "object"} title={isFiltered ? "No object matches" : "No objects yet"}>
                  {isFiltered ? "A search finds any part of a name, or the start of an id." : "An object appears here while it is in use, and once it has stored something."}
                </Empty>
              )}
              {(objects.length > 0 || cursor !== undefined || next !== null) && (
                <CursorPager cursor={cursor} next={page.isStale ? null : next}>
                  {plural(objects.length, "object")} on this page, in order of id
                </CursorPager>
              )}
            </>
          )}
        </Await>
      </section>
    </>
  );
}

function Found({ of, text }: { of: Class; text: string }): VNode {
  const page = useCall("list", { worker: of.worker, class: of.class, search: text || undefined, limit: FOUND_OBJECTS }, SIDE_MS);
  const isEmpty = page.data?.objects.length === 0;
  return (
    <section class="card" aria-busy={page.isStale}>
      <header>
        <h2>{of.class}</h2>
        <span class="spacer" />
        {isEmpty && <span class="muted">No object matches</span>}
        {page.data?.cursor && <a href={classLink(of, { q: text })}>Show all matches</a>}
      </header>
      {!isEmpty && <Await loaded={page}>{({ objects }) => <Objects label={`Objects of ${of.class}`} objects={objects} />}</Await>}
    </section>
  );
}

export function Search({ text }: { text: string }): VNode {
  const { namespaces } = useProject().outline;
  return (
    <>
      <Heading title="Search" about="By any part of a name, or the start of an id." />
      {namespaces.length === 0 ? <NoClasses /> : namespaces.map((of) => <Found key={of.namespace} of={of} text={text} />)}
    </>
  );
}
