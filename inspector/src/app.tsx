// The frame, and which view an address shows.
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useCall } from "./loading.ts";
import { Outcome } from "./parts/action.tsx";
import { Confirmation } from "./parts/dialog.tsx";
import { Heading } from "./parts/heading.tsx";
import { Await, Empty, Notice } from "./parts/states.tsx";
import { Project } from "./project.ts";
import { type Route, route } from "./route.ts";
import { connection } from "./server.ts";
import { useShared } from "./shared.ts";
import { Classes, ClassObjects, Search } from "./views/classes.tsx";
import { DeadLetters } from "./views/dead-letters.tsx";
import { Live } from "./views/events.tsx";
import { Help } from "./views/help.tsx";
import { Nodes } from "./views/nodes.tsx";
import { ObjectView } from "./views/object/object.tsx";
import { Overview } from "./views/overview.tsx";
import { Queues, QueueView } from "./views/queues.tsx";
import { Side, SIDE_MS } from "./views/side.tsx";
import { SignIn } from "./views/sign-in.tsx";

function View({ path, query }: Route): VNode {
  const [section, first, className, id, tab] = path;
  if (section === undefined) return <Overview query={query} />;
  if (section === "classes" && id !== undefined) return <ObjectView target={{ worker: first, class: className, id }} tab={tab} query={query} />;
  if (section === "classes") return className === undefined ? <Classes /> : <ClassObjects of={{ worker: first, class: className }} query={query} />;
  if (section === "search") return <Search text={query.get("q") ?? ""} />;
  if (section === "live") return <Live query={query} />;
  if (section === "queues") return first === undefined ? <Queues /> : <QueueView queue={first} />;
  if (section === "dead-letters") return <DeadLetters query={query} />;
  if (section === "nodes") return <Nodes />;
  return (
    <>
      <Heading title="Not found" />
      <Empty icon="search" title="There is no such page">
        Go to the <a href="#/">overview</a>.
      </Empty>
    </>
  );
}

function Frame(): VNode {
  const { path, query } = useShared(route);
  const about = useCall("about", {}, SIDE_MS);
  const main = useRef<HTMLElement>(null);
  // An object's tabs are one place.
  const place = path.slice(0, 4).join("/");
  const firstPlace = useRef<string | undefined>(place);
  useLayoutEffect(() => {
    if (place === firstPlace.current) return;
    firstPlace.current = undefined;
    scrollTo(0, 0);
    if (!document.activeElement?.matches("[data-search]")) main.current!.focus({ preventScroll: true });
  }, [place]);
  return (
    <div class="frame">
      <button class="skip" onClick={() => main.current!.focus()}>
        Skip to content
      </button>
      <Side about={about.data} path={path} query={query} />
      <main ref={main} tabIndex={-1}>
        {useShared(connection) === "offline" && (
          <Notice tone="danger" title="The server does not answer">
            This is what it last said. The page carries on when the server is back.
          </Notice>
        )}
        <Await loaded={about}>
          {(project) => (
            <Project.Provider value={project}>
              <View key={place} path={path} query={query} />
            </Project.Provider>
          )}
        </Await>
      </main>
      <Confirmation />
      <Help />
      <Outcome />
    </div>
  );
}

export function App(): VNode {
  return useShared(connection) === "signed-out" ? <SignIn /> : <Frame />;
}
