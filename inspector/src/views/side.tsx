// The bar at the side, or at the top of a narrow window.
import type { ComponentChildren, VNode } from "preact";
import { compact } from "../format.ts";
import { isHelpOpen } from "../keys.ts";
import { useCall } from "../loading.ts";
import { SearchBox } from "../parts/fields.tsx";
import { Icon, type IconName } from "../parts/icon.tsx";
import { classLink, go, link, replace, type Route } from "../route.ts";
import { connection, signOut } from "../server.ts";
import { useShared } from "../shared.ts";
import { nextTheme, theme } from "../theme.ts";
import type { About } from "../wire.ts";

export const SIDE_MS = 5000;

export function Side({ about, path, query }: Route & { about?: About }): VNode {
  const classes = useCall("classes", {}, SIDE_MS).data?.classes ?? [];
  const deadLetters = useCall("dead-letters", { limit: 0 }, SIDE_MS).data?.total ?? 0;
  const [section = "", worker, className] = path;
  const [isLive, shownTheme] = [useShared(connection) === "live", useShared(theme)];
  const item = (to: string, name: string, icon: IconName, key: string, tally?: ComponentChildren): VNode => (
    <a href={`#/${to}`} aria-current={section === to && className === undefined ? "page" : undefined} data-key={`g ${key}`}>
      <Icon name={icon} />
      <span class="name">{name}</span>
      {tally}
    </a>
  );
  const isSearching = section === "search";
  return (
    <aside class="side">
      <div class="brand">
        <img src="icon.svg" alt="" width="26" height="26" />
        <div>
          <strong title={about?.outline.workers.join(", ")}>{about?.outline.workers[0] ?? "Inspector"}</strong>
          <span>solid-workerd {about?.version}</span>
        </div>
      </div>
      <SearchBox label="Find an object" value={isSearching ? (query.get("q") ?? "") : ""} onSearch={(q) => (isSearching ? replace : go)(link(["search"], { q }))} />
      <nav class="choices" aria-label="Views">
        <ul>
          <li>{item("", "Overview", "overview", "o")}</li>
          <li>
            {item("classes", "Classes", "object", "c")}
            <ul>
              {classes.map((totals) => (
                <li key={classLink(totals)}>
                  <a href={classLink(totals)} aria-current={totals.worker === worker && totals.class === className ? "page" : undefined}>
                    <span class="name">{totals.class}</span>
                    <span class="tally">{compact(totals.objects)}</span>
                  </a>
                </li>
              ))}
            </ul>
          </li>
          <li>{item("live", "Live events", "live", "l")}</li>
          <li>{item("queues", "Queues", "queue", "q")}</li>
          <li>{item("dead-letters", "Dead letters", "letter", "d", deadLetters > 0 && <span class="badge danger">{compact(deadLetters)}</span>)}</li>
          <li>{item("nodes", "Nodes", "node", "n")}</li>
        </ul>
      </nav>
      <footer>
        <span class={isLive ? "dot good" : "dot danger"}>{isLive ? "Connected" : "Reconnecting…"}</span>
        <Tool icon={shownTheme} label={`Theme: ${shownTheme}`} onClick={nextTheme} />
        <Tool icon="keyboard" label="Keyboard shortcuts" onClick={() => (isHelpOpen.value = true)} />
        <Tool icon="exit" label="Sign out" onClick={signOut} />
      </footer>
    </aside>
  );
}

function Tool({ icon, label, onClick }: { icon: IconName; label: string; onClick: () => void }): VNode {
  return (
    <button class="quiet" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
