// What the durable mailbox gave up on.
import type { VNode } from "preact";
import { count, plural } from "../format.ts";
import { useCall } from "../loading.ts";
import { Action } from "../parts/action.tsx";
import { Heading } from "../parts/heading.tsx";
import { nameOf, ObjectLink, When } from "../parts/labels.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { type Column, CursorPager, Table } from "../parts/table.tsx";
import { useProject } from "../project.ts";
import { call } from "../server.ts";
import type { Letter } from "../wire.ts";

const PAGE_LETTERS = 50;

function Actions({ ids, total }: { ids: readonly string[] | "all"; total: number }): VNode {
  const [isAll, letters] = [ids === "all", plural(total, "dead letter")];
  return (
    <div class="row">
      <Action
        icon="undo"
        isRow={!isAll || undefined}
        question={isAll ? { title: `Retry ${letters}?`, text: "Each is delivered again, with its attempts reset.", verb: "Retry" } : undefined}
        run={async () => `Queued ${plural((await call("retry-dead-letters", { ids })).length, "dead letter")}.`}
      >
        {isAll ? "Retry all" : "Retry"}
      </Action>
      <Action
        look="danger"
        question={{ title: `Drop ${letters}?`, text: "This cannot be undone.", verb: "Drop", destroys: true }}
        run={async () => `Dropped ${plural((await call("drop-dead-letters", { ids })).length, "dead letter")}.`}
      >
        {isAll ? "Drop all" : "Drop"}
      </Action>
    </div>
  );
}

function Sender({ letter: { class: className, object: id, name } }: { letter: Letter }): VNode {
  const [of, ...others] = useProject().outline.namespaces.filter((known) => known.class === className);
  return (
    <>
      <span class="muted">{className} </span>
      <ObjectLink target={of && others.length === 0 ? { ...of, id } : undefined} name={nameOf({ name, id })} />
    </>
  );
}

const COLUMNS: Column<Letter>[] = [
  { title: "From", look: "name", cell: (letter) => <Sender letter={letter} /> },
  { title: "What", look: "name", cell: ({ kind, method, target }) => <><span class="badge">{kind}</span> <code>{method}</code>{target !== null && <div class="muted" title={target}>to {target}</div>}</> },
  { title: "Last error", look: "main", cell: ({ error }) => <pre>{error}</pre> },
  { title: "Attempts", look: "number extra", cell: ({ attempts }) => count(attempts) },
  { title: "Died", look: "number", cell: ({ diedAt }) => <When timeMs={diedAt} /> },
  { title: <span class="unseen">Actions</span>, cell: ({ id }) => <Actions ids={[id]} total={1} /> },
];

export function DeadLetters({ query }: { query: URLSearchParams }): VNode {
  const cursor = query.get("cursor") ?? undefined;
  const page = useCall("dead-letters", { after: cursor, limit: PAGE_LETTERS + 1 });
  return (
    <>
      <Heading title="Dead letters" about={<p>Durable sends, reminders and effects that kept failing. A queue's are under <a href="#/queues">Queues</a>.</p>}>
        {page.data && page.data.total > 0 && <Actions ids="all" total={page.data.total} />}
      </Heading>
      <section class="card">
        <Await loaded={page}>
          {({ total, letters }) =>
            total === 0 ? (
              <Empty icon="check" title="There are no dead letters" />
            ) : (
              <>
                <Table label="Dead letters" columns={COLUMNS} rows={letters.slice(0, PAGE_LETTERS)} keyOf={({ id }) => id} />
                <CursorPager cursor={cursor} next={letters.length > PAGE_LETTERS && !page.isStale ? letters[PAGE_LETTERS - 1].id : null}>
                  {plural(total, "dead letter")}
                </CursorPager>
              </>
            )
          }
        </Await>
      </section>
    </>
  );
}
