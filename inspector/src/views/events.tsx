// Events and logs as they happen, of all objects or of one. The newest is at the top.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { exactClock } from "../format.ts";
import { repeat } from "../loading.ts";
import { SearchBox, Switch } from "../parts/fields.tsx";
import { Heading } from "../parts/heading.tsx";
import { Icon } from "../parts/icon.tsx";
import { CountedLink } from "../parts/labels.tsx";
import { Empty, Notice } from "../parts/states.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { replace, withQuery } from "../route.ts";
import { call } from "../server.ts";
import type { LiveEvent, Target } from "../wire.ts";

const POLL_MS = 1000;
const KEPT_EVENTS = 2000;
const SHOWN_EVENTS = 200;
const TONES: Record<string, string> = { call: "accent", socket: "accent", commit: "good", alarm: "warning", wake: "warning", warn: "warning", pause: "warning", error: "danger", reset: "danger" };

type Row = LiveEvent & { readonly number: number };

interface Events {
  readonly rows: readonly Row[];
  readonly missed?: boolean;
  readonly error?: string;
}

function useEvents(target?: Target): [Events, clear: () => void] {
  const [events, setEvents] = useState<Events>({ rows: [] });
  useEffect(() => {
    let cursor: string | undefined;
    let number = 0;
    const poll = async (signal: AbortSignal): Promise<void> => {
      const feed = await (target ? call("object-feed", { ...target, cursor }, signal) : call("feed", { cursor }, signal));
      const missed = cursor !== undefined && feed.missed;
      const fresh = feed.events.map((event) => ({ ...event, number: number++ })).reverse();
      cursor = feed.cursor;
      setEvents((old) => ({ rows: [...fresh, ...old.rows].slice(0, KEPT_EVENTS), missed: old.missed || missed }));
    };
    return repeat(poll, (error) => setEvents((old) => ({ ...old, error })), POLL_MS);
  }, [target?.id]);
  return [events, () => setEvents({ rows: [] })];
}

const labelOf = ({ kind, level }: Row): string => (kind === "log" && level !== undefined && level !== "info" ? level : kind);

export function EventList({ target, query }: { target?: Target; query: URLSearchParams }): VNode {
  const [events, clear] = useEvents(target);
  const [frozen, freeze] = useState<readonly Row[]>();
  const [search, isLogsOnly] = [query.get("q") ?? "", query.has("logs")];
  const matches = (row: Row): boolean => {
    const isWanted = !isLogsOnly || row.kind === "log" || row.kind === "error";
    return isWanted && `${labelOf(row)} ${target ? "" : (row.name ?? row.id)} ${row.text}`.toLowerCase().includes(search.toLowerCase());
  };
  const rows = (frozen ?? events.rows).filter(matches).slice(0, SHOWN_EVENTS);
  const columns: Column<Row>[] = [
    { title: "Time", look: "mono muted", cell: ({ atMs }) => exactClock(atMs) },
    { title: "Event", cell: (row) => <span class={`badge ${TONES[labelOf(row)] ?? ""}`}>{labelOf(row)}</span> },
    ...(target ? [] : [{ title: "Object", look: "name", cell: (row: Row) => <CountedLink object={row} isRow /> }]),
    { title: "Details", look: "main", cell: ({ text }) => <pre>{text}</pre> },
  ];
  return (
    <section class="card">
      <header>
        <SearchBox label="Filter events" value={search} onSearch={(q) => replace(withQuery({ q }))} />
        <Switch label="Logs and errors only" isOn={isLogsOnly} onChange={(isOn) => replace(withQuery({ logs: isOn ? 1 : undefined }))} />
        <span class="spacer" />
        <div class="row">
          <button onClick={() => freeze(frozen ? undefined : events.rows)}>
            <Icon name={frozen ? "play" : "pause"} />
            {frozen ? "Follow" : "Freeze"}
          </button>
          <button onClick={() => (frozen && freeze([]), clear())}>Clear</button>
        </div>
      </header>
      {events.error && <Notice tone="danger">{events.error}</Notice>}
      {rows.length === 0 ? (
        <Empty icon="live" title={events.rows.length > 0 ? "No event matches" : "Waiting for events"}>
          Calls, alarms, commits and logs appear here as they happen.
        </Empty>
      ) : (
        <Table label="Events" look="events" columns={columns} rows={rows} keyOf={({ number }) => number} />
      )}
      {(events.missed || rows.length === SHOWN_EVENTS) && (
        <Pager>
          {rows.length === SHOWN_EVENTS && `The newest ${SHOWN_EVENTS}. `}
          {events.missed && "Some events were missed."}
        </Pager>
      )}
    </section>
  );
}

export function Live({ query }: { query: URLSearchParams }): VNode {
  return (
    <>
      <Heading title="Live events" about="Of all objects. Watching wakes none of them." />
      <EventList query={query} />
    </>
  );
}
