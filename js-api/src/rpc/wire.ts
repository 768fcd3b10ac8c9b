// How RPC uses `Kind.Call` and `Kind.Return`.

/** The `code` of a call. Its `head` is a path of property names, and its first port takes the reply. */
export const Operation = {
  Apply: 0,
  Get: 1,
  /** On a stub's port only: the message's port becomes one more stub of the same target. */
  Share: 2,
  /** To a built-in object only: see builtin-classes/json-calls.ts. */
  ApplyJson: 3,
  /** To an object only: see mailbox/wire.ts. */
  Deliver: 4,
  /** To a built-in object or from one: see builtin-classes/byte-calls.ts and worker/events.ts. */
  ApplyBytes: 5,
} as const;

/** The `code` of a return whose first port is to be closed when the caller disposes of the result. */
export const HAS_DISPOSER = 1;

const SEPARATOR = "\0";

/** Each name ends in a separator, so that the empty path differs from a path of one empty name. */
export function extendPath(path: string, name: string): string {
  return path + (name.includes(SEPARATOR) ? name.replaceAll(SEPARATOR, "\ufffd") : name) + SEPARATOR;
}

/** For a name of js-api's own. It calls nothing that Workers code could replace. */
export function pathOfOwnMethod(name: string): string {
  return name + SEPARATOR;
}

const parsed = new Map<string, readonly string[]>();
const MAX_CACHED_PATHS = 1000;
const MAX_CACHED_PATH_LENGTH = 200;

/** Cached, so that the names are ones that V8 has already interned. */
export function namesIn(path: string): readonly string[] {
  let names = parsed.get(path);
  if (names === undefined) {
    names = path.split(SEPARATOR).slice(0, -1);
    if (parsed.size >= MAX_CACHED_PATHS) parsed.clear();
    if (path.length <= MAX_CACHED_PATH_LENGTH) parsed.set(path, names);
  }
  return names;
}
