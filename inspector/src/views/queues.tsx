// Queues, their waiting messages, and the way back from a dead letter queue.
import type { VNode } from "preact";
import { bytes, count, plural, shortId } from "../format.ts";
import { useCall } from "../loading.ts";
import { Action } from "../parts/action.tsx";
import { Facts, Heading } from "../parts/heading.tsx";
import { NONE, When } from "../parts/labels.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { useProject } from "../project.ts";
import { link } from "../route.ts";
import { call } from "../server.ts";
import type { Queue, QueueMessage } from "../wire.ts";

const queueLink = (queue: string): string => link(["queues", queue]);

function roleOf({ consumer, sources }: Queue): string {
  const source = sources.length > 0 ? `Dead letters of ${sources.join(", ")}. ` : "";
  return source + (consumer ? `Consumed by ${consumer.worker}.` : "No consumer.");
}

/** It stops at `ready`, so that messages which fail again are not sent round for ever. */
async function sendBack(queue: string, to: string, ready: number): Promise<string> {
  let total = 0;
  for (let moved = 1; moved > 0 && total < ready; total += moved) moved = await call("retry-queue", { queue, to, limit: ready - total });
  return `Sent ${plural(total, "message")} back to ${to}.`;
}

function Retry({ queue, state: { sources, ready } }: { queue: string; state: Queue }): VNode {
  const warning = sources.length > 1 ? " Several queues share this one, and a message does not record which it came from." : "";
  return (
    <>
      {sources.map((to) => (
        <Action
          key={to}
          icon="undo"
          obstacle={ready === 0 ? "No message is waiting." : undefined}
          question={{ title: `Retry ${plural(ready, "message")}?`, text: `All that wait in ${queue} move to ${to}, with their attempts reset.${warning}`, verb: "Retry" }}
          run={() => sendBack(queue, to, ready)}
        >
          Retry in {to}
        </Action>
      ))}
    </>
  );
}

function QueueRow({ queue }: { queue: string }): VNode {
  const { data, error } = useCall("queue", { queue });
  return (
    <tr>
      <td class="name">
        <a href={queueLink(queue)} data-row>
          {queue}
        </a>
      </td>
      <td class="main muted">{error ?? (data && roleOf(data))}</td>
      <td class="number">{data && (data.ready > 0 && data.sources.length > 0 ? <span class="badge danger">{count(data.ready)}</span> : count(data.ready))}</td>
      <td class="number">{data && count(data.running)}</td>
      <td class="number">{data && count(data.delayed)}</td>
      <td class="number">{data && <When timeMs={data.oldestMs || null} />}</td>
    </tr>
  );
}

export function Queues(): VNode {
  const { queues } = useProject().outline;
  return (
    <>
      <Heading title="Queues" />
      <section class="card scroller">
        {queues.length === 0 ? (
          <Empty icon="queue" title="This project has no queues">
            Those under <code>queues</code> in the Wrangler configuration appear here.
          </Empty>
        ) : (
          <table aria-label="Queues">
            <thead>
              <tr>
                {["Queue", "Role", "Waiting", "Running", "Delayed", "Oldest"].map((title, place) => (
                  <th scope="col" class={place > 1 ? "number" : undefined}>
                    {title}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {queues.map((queue) => (
                <QueueRow key={queue} queue={queue} />
              ))}
            </tbody>
          </table>
        )}
      </section>
    </>
  );
}

const MESSAGE_COLUMNS: Column<QueueMessage>[] = [
  { title: "Id", look: "mono muted extra", cell: ({ id }) => <span title={id}>{shortId(id)}</span> },
  { title: "Body", look: "main", cell: ({ text }) => <pre>{text}</pre> },
  { title: "Type", look: "muted extra", cell: ({ contentType }) => contentType },
  { title: "Failures", look: "number", cell: ({ failures }) => count(failures) },
  { title: "Sent", look: "number", cell: ({ sentMs }) => <When timeMs={sentMs} /> },
  { title: "Due", look: "number", cell: ({ dueMs }) => (dueMs > Date.now() ? <When timeMs={dueMs} /> : "now") },
];

export function QueueView({ queue }: { queue: string }): VNode {
  const [state, messages] = [useCall("queue", { queue }), useCall("queue-messages", { queue })];
  const deadLetters = state.data?.consumer?.dead_letter_queue;
  const about = state.data ? <p>{roleOf(state.data)} {deadLetters && <>Dead letters go to <a href={queueLink(deadLetters)}>{deadLetters}</a>.</>}</p> : NONE;
  return (
    <>
      <Heading title={queue} crumbs={[["Queues", "#/queues"]]} about={about}>
        {state.data && <Retry queue={queue} state={state.data} />}
      </Heading>
      <Await loaded={state}>
        {({ ready, running, delayed, bytes: size, oldestMs }) => (
          <>
            <Facts facts={{ Waiting: count(ready), Running: count(running), Delayed: count(delayed), "Size of those waiting": bytes(size), Oldest: <When timeMs={oldestMs || null} /> }} />
            <section class="card">
              <Await loaded={messages}>
                {(rows) =>
                  rows.length === 0 ? (
                    <Empty icon="check" title="No message is waiting" />
                  ) : (
                    <>
                      <Table label="Messages" columns={MESSAGE_COLUMNS} rows={rows} keyOf={({ id }) => id} />
                      <Pager>The next {plural(rows.length, "message")}, in order of delivery</Pager>
                    </>
                  )
                }
              </Await>
            </section>
          </>
        )}
      </Await>
    </>
  );
}
