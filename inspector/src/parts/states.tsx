// What a view shows while it loads, when that fails, and when there is nothing to show.
import type { ComponentChildren, VNode } from "preact";
import { type Loaded, reloadAll } from "../loading.ts";
import { Icon, type IconName } from "./icon.tsx";

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface NoticeProps {
  tone: "warning" | "danger" | "good";
  title?: ComponentChildren;
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone, title, action, children }: NoticeProps): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === "danger" ? "alert" : undefined}>
      <Icon name={tone === "good" ? "check" : "warning"} />
      <div>
        {title && <strong>{title}</strong>}
        <div class="text">{children}</div>
      </div>
      {action}
    </div>
  );
}

export function Await<Data>({ loaded, children }: { loaded: Loaded<Data>; children: (data: Data) => ComponentChildren }): VNode {
  if (loaded.error !== undefined) {
    return (
      <Notice tone="danger" action={<button onClick={reloadAll}>Try again</button>}>
        {loaded.error}
      </Notice>
    );
  }
  if (loaded.data === undefined) return <div class="loading" role="status" aria-label="Loading" />;
  return <>{children(loaded.data)}</>;
}

/** Of nodes that did not answer. */
export function Warnings({ warnings = [] }: { warnings?: readonly string[] }): VNode | null {
  return warnings.length === 0 ? null : <Notice tone="warning">{warnings.join("\n")}</Notice>;
}
