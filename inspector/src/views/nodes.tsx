import type { VNode } from "preact";
import { duration } from "../format.ts";
import { useCall } from "../loading.ts";
import { Heading } from "../parts/heading.tsx";
import { Meter, NONE } from "../parts/labels.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { useProject } from "../project.ts";
import type { ClusterNode } from "../wire.ts";

const STATES = { live: ["Live", "good"], expired: ["Expired", "warning"], dead: ["Dead", "danger"] };

const COLUMNS: Column<ClusterNode>[] = [
  { title: "Node", cell: ({ id }) => <strong>node {id}</strong> },
  { title: "State", cell: ({ state }) => <span class={`badge dot ${STATES[state][1]}`}>{STATES[state][0]}</span> },
  { title: "Peer address", look: "mono", cell: ({ address }) => address },
  { title: "Classes", look: "main wraps muted", cell: ({ classes }) => classes.join(", ") || NONE },
  { title: "Age", look: "number", cell: ({ ageMs }) => duration(ageMs) },
  { title: "Share of objects", look: "number", cell: ({ share }) => <><Meter share={share} />{Math.round(100 * share)}%</> },
];

export function Nodes(): VNode {
  const nodes = useCall("nodes", {});
  return (
    <>
      <Heading title="Nodes" />
      <section class="card">
        {useProject().isCluster ? (
          <Await loaded={nodes}>{(rows) => <Table label="Nodes" columns={COLUMNS} rows={rows} keyOf={({ id }) => id} />}</Await>
        ) : (
          <Empty icon="node" title="This server is not part of a cluster">
            It owns every object. To share them among machines, run <code>serve --store URL</code> on each.
          </Empty>
        )}
      </section>
    </>
  );
}
