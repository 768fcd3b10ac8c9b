// The states that an object has been in, and the way back to one.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { exactMoment, plural } from "../../format.ts";
import { LIVE_MS, useCall } from "../../loading.ts";
import { Action } from "../../parts/action.tsx";
import type { Question } from "../../parts/dialog.tsx";
import { When } from "../../parts/labels.tsx";
import { Await, Empty, Notice } from "../../parts/states.tsx";
import { type Column, CursorPager, Table } from "../../parts/table.tsx";
import { call } from "../../server.ts";
import { Shared, useShared } from "../../shared.ts";
import type { Point, Target } from "../../wire.ts";
import type { TabProps } from "./object.tsx";

const PAGE_POINTS = 50;

const undoable = new Shared<{ id: string; text: string; bookmark: string } | undefined>(undefined);

export function offerUndo({ id }: Target, text: string, bookmark: string | null): void {
  undoable.value = bookmark === null ? undefined : { id, text, bookmark };
}

export function UndoNotice({ target }: { target: Target }): VNode | null {
  const last = useShared(undoable);
  if (last?.id !== target.id) return null;
  const undo = async (): Promise<string> => {
    await call("restore", { ...target, bookmark: last.bookmark });
    undoable.value = undefined;
    return "Undone.";
  };
  const question = { title: "Undo it?", text: "The object goes back to how it was just before. What it has stored since stays in its history.", verb: "Undo" };
  return (
    <Notice tone="good" title={last.text} action={<Action icon="undo" question={question} run={undo}>Undo</Action>}>
      The state before it has the bookmark <code>{last.bookmark}</code>.
    </Notice>
  );
}

async function restore(target: Target, to: { at: number } | { bookmark: string }, timeMs: number): Promise<string> {
  offerUndo(target, `Restored to ${exactMoment(timeMs)}.`, (await call("restore", { ...target, ...to })).undo);
  return "Restored.";
}

function restoring(timeMs: number): Question {
  const text = "Its tables, values and alarm go back to that moment, and it restarts. You can undo this, if its history has room for the present state.";
  return { title: `Restore to ${exactMoment(timeMs)}?`, text, verb: "Restore", destroys: true };
}

export function History({ target, query, version }: TabProps): VNode {
  const cursor = query.get("cursor") ?? undefined;
  const page = useCall("history", { ...target, before: Number(cursor) || undefined, limit: PAGE_POINTS }, LIVE_MS, version);
  const [typed, setTyped] = useState("");
  const at = new Date(typed).getTime();
  const columns: Column<Point>[] = [
    { title: "Time", look: "time", cell: ({ timeMs }) => exactMoment(timeMs) },
    { title: "Age", look: "muted", cell: ({ timeMs }) => <When timeMs={timeMs} /> },
    { title: "Bookmark", look: "main mono muted", cell: ({ bookmark }) => bookmark },
    {
      title: <span class="unseen">Actions</span>,
      cell: ({ bookmark, timeMs }) => (
        <Action isRow icon="undo" label={`Restore to ${exactMoment(timeMs)}`} question={restoring(timeMs)} run={() => restore(target, { bookmark }, timeMs)}>
          Restore
        </Action>
      ),
    },
  ];
  return (
    <section class="card" aria-busy={page.isStale}>
      <header>
        <label class="row">
          Go back to a time
          <input type="datetime-local" step="1" value={typed} onInput={({ currentTarget }) => setTyped(currentTarget.value)} />
        </label>
        <Action icon="undo" obstacle={Number.isNaN(at) ? "Enter a time first." : undefined} question={restoring(at)} run={() => restore(target, { at }, at)}>
          Restore
        </Action>
        <span class="spacer" />
        <span class="muted">Times are in {Intl.DateTimeFormat().resolvedOptions().timeZone}</span>
      </header>
      <Await loaded={page}>
        {({ points }) =>
          points.length === 0 && cursor === undefined ? (
            <Empty icon="undo" title="This object has no history yet">
              Each commit adds a point to go back to.
            </Empty>
          ) : (
            <>
              <Table label="History" columns={columns} rows={points} keyOf={({ bookmark }) => bookmark} />
              <CursorPager cursor={cursor} next={points.length === PAGE_POINTS && !page.isStale ? `${points.at(-1)!.timeMs}` : null}>
                {plural(points.length, "point")} on this page, newest first
              </CursorPager>
            </>
          )
        }
      </Await>
    </section>
  );
}
