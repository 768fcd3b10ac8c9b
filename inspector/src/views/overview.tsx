// The first view: what needs attention, the load over time, and who causes it.
import type { VNode } from "preact";
import { bytes, count, duration, plural, relative } from "../format.ts";
import { useCall } from "../loading.ts";
import { Action } from "../parts/action.tsx";
import { Chart } from "../parts/chart.tsx";
import { Facts, Heading } from "../parts/heading.tsx";
import { CountedLink, Meter, nameOf, NONE } from "../parts/labels.tsx";
import { Await, Empty, Notice, Warnings } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { targetOf, useProject } from "../project.ts";
import { withQuery } from "../route.ts";
import { call } from "../server.ts";
import type { Usage } from "../wire.ts";
import { SIDE_MS } from "./side.tsx";

const BUSIEST_SHOWN = 10;
const PAUSED_SHOWN = 5;
/** The charts of a young server span this much at least. */
const MIN_POINTS = 24;
const MEASURES = { calls: "Calls", alarms: "Alarms", cpuUs: "CPU", rowsRead: "Rows read", rowsWritten: "Rows written" };
const REPORTS = { "alarm-loop": ["Possible alarm loop", "unprompted run"], "crash-loop": ["Crash loop", "failure"] };
type Measure = keyof typeof MEASURES;

export function Overview({ query }: { query: URLSearchParams }): VNode {
  const usage = useCall("usage", {});
  const totals = useCall("classes", {}, SIDE_MS).data;
  const sum = (of: "objects" | "awake" | "sockets" | "sizeBytes", format = count): string => {
    return totals ? format(totals.classes.reduce((total, one) => total + one[of], 0)) : NONE;
  };
  const measure = (Object.keys(MEASURES) as Measure[]).find((name) => name === query.get("by")) ?? "calls";
  return (
    <>
      <Heading title="Overview" about={usage.data && `Counted since the server started, ${relative(usage.data.sinceMs)}.`} />
      <Warnings warnings={usage.data?.warnings} />
      <Await loaded={usage}>
        {(data) => (
          <>
            <Attention usage={data} />
            <Facts
              facts={{
                "Objects with data": sum("objects"),
                Awake: sum("awake"),
                WebSockets: sum("sockets"),
                Stored: sum("sizeBytes", bytes),
                Calls: count(data.total.calls),
                "Uncaught errors": count(data.total.errors),
              }}
            />
            <Charts usage={data} />
            <Busiest usage={data} measure={measure} />
          </>
        )}
      </Await>
    </>
  );
}

function Attention({ usage: { reports, paused, pausedCount } }: { usage: Usage }): VNode {
  const project = useProject();
  return (
    <>
      {reports.map(({ kind, namespace, objects, sinceMs, message, examples }) => (
        <Notice key={`${kind} ${namespace}`} tone="warning" title={`${REPORTS[kind][0]} in ${plural(objects, "object")}, for ${duration(Math.max(0, Date.now() - sinceMs))}`}>
          <ul class="examples">
            {examples.map((object) => (
              <li key={object.id}>
                <CountedLink object={object} isRow />: {plural(object.count, REPORTS[kind][1])}
              </li>
            ))}
          </ul>
          <details>
            <summary>What to do</summary>
            {message}
          </details>
        </Notice>
      ))}
      {paused.slice(0, PAUSED_SHOWN).map((object) => {
        const target = targetOf(project, object);
        const resume = target && (
          <Action icon="play" label={`Resume ${nameOf(object)}`} run={() => call("resume", target).then(() => "Resumed.")}>
            Resume
          </Action>
        );
        return (
          <Notice key={object.id} tone="warning" action={resume} title={<><CountedLink object={object} /> is paused</>}>
            Paused {relative(object.sinceMs)}: {object.reason}.
          </Notice>
        );
      })}
      {pausedCount > PAUSED_SHOWN && <Notice tone="warning">{count(pausedCount)} objects are paused in all.</Notice>}
    </>
  );
}

function Charts({ usage: { series, sinceMs } }: { usage: Usage }): VNode {
  const { stepMs } = series;
  // The step that is under way would always show as a drop.
  const whole = series.points.slice(0, -1);
  const points = whole.slice(-Math.max(MIN_POINTS, whole.filter(({ atMs }) => atMs >= sinceMs).length));
  const chart = (title: string, of: "calls" | "commits" | "alarms", look: string): VNode => (
    <Chart title={title} look={look} stepMs={stepMs} points={points.map((point) => ({ atMs: point.atMs, count: point[of] }))} />
  );
  return <div class="charts">{points.length > 0 && [chart("Calls", "calls", "accent"), chart("Writes", "commits", "good"), chart("Alarms", "alarms", "warning")]}</div>;
}

function Busiest({ usage, measure }: { usage: Usage; measure: Measure }): VNode {
  const rows = usage.busiest.toSorted((one, other) => other.counts[measure] - one.counts[measure]).slice(0, BUSIEST_SHOWN);
  type Row = (typeof rows)[number];
  const column = (name: Measure): Column<Row> => ({
    title: <a href={withQuery({ by: name })}>{MEASURES[name]}</a>,
    look: "number",
    sort: name === measure ? "descending" : undefined,
    cell: ({ counts }) => (name === "cpuUs" ? duration(counts.cpuUs / 1000) : count(counts[name])),
  });
  const columns: Column<Row>[] = [
    { title: "Object", look: "main", cell: (object) => <CountedLink object={object} isRow /> },
    { title: <span class="unseen">Share</span>, look: "extra", cell: ({ counts }) => <Meter share={counts[measure] / (rows[0].counts[measure] || 1)} /> },
    ...(Object.keys(MEASURES) as Measure[]).map(column),
  ];
  return (
    <section class="card">
      <header>
        <h2>Busiest objects</h2>
      </header>
      {rows.length > 0 ? (
        <Table label="Busiest objects" columns={columns} rows={rows} keyOf={({ id }) => id} />
      ) : (
        <Empty icon="overview" title="No object has run yet">
          Send the Worker a request, and the objects that it calls appear here.
        </Empty>
      )}
    </section>
  );
}
