// Small things that many views show: an object's name, its state, a time.
import type { VNode } from "preact";
import { moment, relative, shortId } from "../format.ts";
import { targetOf, useProject } from "../project.ts";
import { objectLink } from "../route.ts";
import type { Counted, Listed, Target } from "../wire.ts";

export const NONE = "–";

export const nameOf = ({ name, id }: { name: string | null; id: string }): string => (name === null ? shortId(id) : name.trim() === "" ? JSON.stringify(name) : name);

export function ObjectLink({ target, name, isRow }: { target?: Target; name: string; isRow?: boolean }): VNode {
  return (
    <a href={target && objectLink(target)} title={name} data-row={isRow}>
      <bdi>{name}</bdi>
    </a>
  );
}

export function CountedLink({ object, isRow }: { object: Counted; isRow?: boolean }): VNode {
  const target = targetOf(useProject(), object);
  return (
    <>
      <span class="muted">{target?.class} </span>
      <ObjectLink target={target} name={nameOf(object)} isRow={isRow} />
    </>
  );
}

export function StateBadge({ object }: { object: Listed }): VNode {
  if (object.paused) return <span class="badge dot warning">Paused</span>;
  return object.awake ? <span class="badge dot good">Awake</span> : <span class="badge dot">Asleep</span>;
}

export const whyAwake = ({ awake }: Listed): string => awake?.map(({ text }) => text).join("; ") ?? "";

export function When({ timeMs }: { timeMs: number | null }): VNode {
  return timeMs === null ? <span class="muted">{NONE}</span> : <span title={moment(timeMs)}>{relative(timeMs)}</span>;
}

export function Meter({ share }: { share: number }): VNode {
  return (
    <span class="meter extra" aria-hidden="true">
      <span style={{ width: `${100 * share}%` }} />
    </span>
  );
}
