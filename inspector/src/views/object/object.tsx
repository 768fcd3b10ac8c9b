// One object: its state, what can be done to it, and a tab for each kind of its data.
import type { VNode } from "preact";
import { bytes, count, duration, plural, relative } from "../../format.ts";
import { LIVE_MS, useCall } from "../../loading.ts";
import { Action } from "../../parts/action.tsx";
import { Facts, Heading } from "../../parts/heading.tsx";
import { nameOf, NONE, StateBadge, When, whyAwake } from "../../parts/labels.tsx";
import { Await, Notice } from "../../parts/states.tsx";
import { classLink, go, objectLink } from "../../route.ts";
import type { ObjectUsage, Shown, Target } from "../../wire.ts";
import { EventList } from "../events.tsx";
import { Actions } from "./actions.tsx";
import { History, UndoNotice } from "./history.tsx";
import { Sql } from "./sql.tsx";
import { Tables } from "./tables.tsx";
import { Values } from "./values.tsx";

export interface TabProps {
  target: Target;
  query: URLSearchParams;
  /** Changes when the object's data may have. */
  version: string;
}

const TABS: readonly [path: string, name: string, view: (props: TabProps) => VNode, hasFacets?: true][] = [
  ["tables", "Tables", Tables, true],
  ["sql", "SQL", Sql, true],
  ["values", "Values", Values, true],
  ["events", "Events", EventList],
  ["history", "History", History],
];

export function ObjectView({ target, tab, query }: { target: Target; tab?: string; query: URLSearchParams }): VNode {
  const shown = useCall("show", target, LIVE_MS / 2);
  const usage = useCall("object-usage", target, LIVE_MS / 2);
  const object = shown.data;
  const [path, , View, hasFacets] = TABS.find(([known]) => known === tab) ?? TABS[0];
  const facet = Number(query.get("facet")) || undefined;
  const copy = async (): Promise<string> => navigator.clipboard.writeText(target.id).then(() => "Copied the id.");
  return (
    <>
      <Heading
        title={nameOf({ name: object?.name ?? null, id: target.id })}
        crumbs={[["Classes", "#/classes"], [target.class, classLink(target)]]}
        badge={object && <><StateBadge object={object} /><span class="muted">{whyAwake(object)}</span></>}
        about={<div class="id"><code>{target.id}</code>{isSecureContext && <Action look="quiet" icon="copy" label="Copy the id" run={copy} />}</div>}
      >
        {object && <Actions target={target} object={object} facet={facet} isPaused={usage.data?.paused != null} />}
      </Heading>
      <UndoNotice target={target} />
      {usage.data && <Troubles usage={usage.data} />}
      <Await loaded={shown}>{(data) => <Summary object={data} usage={usage.data} />}</Await>
      {/* A deleted object still has its history. */}
      {(object ?? shown.error) && (
        <nav class="tabs" aria-label="Parts of the object">
          {TABS.map(([to, name], place) => (
            <a href={objectLink(target, to, { facet })} aria-current={to === path ? "page" : undefined} data-key={place + 1}>
              {name}
            </a>
          ))}
          {hasFacets && object && object.facets.length > 0 && (
            <select aria-label="Facet" value={facet ?? ""} onChange={({ currentTarget }) => go(objectLink(target, path, { facet: currentTarget.value }))}>
              <option value="">The object itself</option>
              {object.facets.map((one) => (
                <option value={one.facet}>Facet {one.path.join(" / ")}</option>
              ))}
            </select>
          )}
        </nav>
      )}
      {(object ?? (shown.error && !hasFacets)) && (usage.data ?? usage.error) && (
        <View key={facet} target={hasFacets ? { ...target, facet } : target} query={query} version={`${usage.data?.counts.commits} ${object?.sizeBytes}`} />
      )}
    </>
  );
}

function Summary({ object, usage }: { object: Shown; usage?: ObjectUsage }): VNode {
  const counts = usage?.counts;
  return (
    <Facts
      facts={{
        Size: bytes(object.sizeBytes),
        ...(object.node !== null && { Owner: `node ${object.node}` }),
        "Next alarm": <When timeMs={object.alarm} />,
        WebSockets: count(object.sockets),
        Calls: counts ? count(counts.calls) : NONE,
        Alarms: counts ? count(counts.alarms) : NONE,
        CPU: counts ? duration(counts.cpuUs / 1000) : NONE,
        "Rows read": counts ? count(counts.rowsRead) : NONE,
        "Rows written": counts ? count(counts.rowsWritten) : NONE,
      }}
    />
  );
}

function Troubles({ usage: { paused, backOff, unattended } }: { usage: ObjectUsage }): VNode {
  return (
    <>
      {paused && (
        <Notice tone="warning" title="This object is paused">
          Paused {relative(paused.sinceMs)}: {paused.reason}. Calls to it fail, and its alarm waits.
        </Notice>
      )}
      {backOff && (
        <Notice tone="warning" title={`It has crashed ${plural(backOff.failures, "time")} in a row`}>
          {backOff.cause}
        </Notice>
      )}
      {unattended?.reported && (
        <Notice tone="warning" title="Only alarms keep waking this object">
          {plural(unattended.runs, "run")} with no call between, the first {relative(unattended.sinceMs)}. If that is a mistake, pause it.
        </Notice>
      )}
    </>
  );
}
