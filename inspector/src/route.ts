// Where the user is. All of it is in the address's fragment, so links, reloads and the back button work.
import { Shared } from "./shared.ts";
import type { Class, Target } from "./wire.ts";

export interface Route {
  readonly path: readonly string[];
  readonly query: URLSearchParams;
}

type Query = Record<string, string | number | undefined>;

/** Unlike `decodeURIComponent`, it takes a mistyped escape. */
const decode = (part: string): string => new URLSearchParams(`part=${part}`).get("part")!;

function current(): Route {
  const [, path, query] = /^#?([^?]*)(.*)$/s.exec(location.hash)!;
  return { path: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query) };
}

export const route = new Shared(current());

export function followAddress(): void {
  route.value = current();
}

export function link(path: readonly string[], query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

export const classLink = (of: Class, query?: Query): string => link(["classes", of.worker, of.class], query);

export function objectLink(target: Target, tab?: string, query?: Query): string {
  return link(["classes", target.worker, target.class, target.id, ...(tab === undefined ? [] : [tab])], query);
}

/** The current address, with some of its query changed. */
export function withQuery(changes: Query): string {
  return link(route.value.path, { ...Object.fromEntries(route.value.query), ...changes });
}

export function go(address: string): void {
  location.hash = address;
}

/** For a change that the back button should not step through, such as typing. */
export function replace(address: string): void {
  history.replaceState(null, "", address);
  followAddress();
}
