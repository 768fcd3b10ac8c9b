// One page of a bucket's keys. It seeks past each delimited prefix, so its time does not depend on what lies under one.
import type { Sql } from "../../bodies/builtin/sql.ts";
import { decodeUtf8, encodeUtf8 } from "../../web/encoding.ts";
import type { Listing } from "../wire.ts";
import { refuse } from "./rules.ts";

const MAX_ENTRIES = 1000;
const MAX_ENTRIES_WITH_METADATA = 100;

/** UTF-8 has no byte 0xff, so that byte after a text is above all that starts with the text. */
const PAST = new Uint8Array([0xff]);
/** And a zero after it is the least that is above the text itself. */
const AFTER = "\0";
const UNDER = "key < ?1 || CAST(x'ff' AS TEXT)";

interface Row {
  readonly key: string;
  /** An `Entry`, which SQLite writes as JSON sooner than JavaScript could read its cells. */
  readonly entry: string;
}

interface Query {
  readonly columns: string;
  readonly limit: number;
  readonly prefix: string;
  readonly floor: string;
  /** Joined, they are the least key that may come next. */
  readonly from: [last: string, step: string | Uint8Array];
}

/** Gives `Row`s. It takes a prefix, a floor, both parts of `from`, and a count. SQLite would plan it anew for each bare `LIMIT ?`. */
const selectRows = (columns: string): string =>
  `SELECT key, json_array(${columns}) AS entry FROM objects WHERE key >= max(?1, ?2, ?3 || CAST(?4 AS TEXT)) AND ${UNDER} ORDER BY key LIMIT ?5 + 0`;

function keyInCursor(cursor: string): string {
  const digits = cursor.replace(/[^A-Za-z0-9+/]/g, "");
  return decodeUtf8(Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits));
}

const pageOf = (entries: string, prefixes: readonly string[], cursor: string | null): string =>
  `[[${entries}],${JSON.stringify(prefixes)},${JSON.stringify(cursor)}]`;

/** Returns a `Page`. */
export function listPage(sql: Sql, { limit: asked = MAX_ENTRIES, prefix = "", cursor, delimiter, startAfter, withHttp, withCustom }: Listing): string {
  if (!(asked >= 1 && asked <= MAX_ENTRIES)) refuse("limit");
  const query: Query = {
    columns: `key, version, size, etag, uploaded_ms, storage_class, checksums, ${withHttp ? "http_metadata" : "'{}'"}, ${withCustom ? "custom_metadata" : "'{}'"}`,
    limit: withHttp || withCustom ? Math.min(asked, MAX_ENTRIES_WITH_METADATA) : asked,
    prefix,
    floor: startAfter === undefined ? "" : startAfter + AFTER,
    from: cursor === undefined ? ["", ""] : [keyInCursor(cursor), AFTER],
  };
  return delimiter ? delimitedPage(sql, query, delimiter) : flatPage(sql, query);
}

/** SQLite joins the entries too, so that no row passes through JavaScript. */
function flatPage(sql: Sql, { columns, limit, prefix, floor, from }: Query): string {
  const select = `SELECT group_concat(entry) AS entries, max(key) AS last, count(*) AS count FROM (${selectRows(columns)})`;
  const { entries, last, count } = sql.exec<{ entries: string | null; last: string; count: number }>(select, prefix, floor, ...from, limit).one();
  const hasMore = count === limit && sql.exec(selectRows("key"), prefix, floor, last, AFTER, 1).toArray().length > 0;
  return pageOf(entries ?? "", [], hasMore ? cursorAfter(sql, last, false) : null);
}

function delimitedPage(sql: Sql, { columns, limit, prefix, floor, from }: Query, delimiter: string): string {
  const select = selectRows(columns);
  const [entries, prefixes]: [string[], string[]] = [[], []];
  const page = (next: string | null): string => pageOf(entries.join(), prefixes, next);
  let [last, step] = from;
  // Rows after a delimited prefix are read in vain, so batches start small and grow while none turns up.
  for (let batch = 1; ; batch *= 4) {
    const wanted = Math.min(batch, limit + 1 - entries.length - prefixes.length);
    const rows: Row[] = sql.exec<Row>(select, prefix, floor, last, step, wanted).toArray();
    let isGroup = false;
    for (let i = 0; i < rows.length && !isGroup; i++) {
      if (entries.length + prefixes.length === limit) return page(cursorAfter(sql, last, step === PAST));
      const { key, entry } = rows[i];
      const at = key.indexOf(delimiter, prefix.length);
      isGroup = at >= 0;
      [last, step] = isGroup ? [key.slice(0, at + delimiter.length), PAST] : [key, AFTER];
      if (isGroup) prefixes.push(last);
      else entries.push(entry);
    }
    if (isGroup) batch = 1 / 4;
    else if (rows.length < wanted) return page(null);
  }
}

/** A cursor is the last key that the page covers. */
function cursorAfter(sql: Sql, last: string, isGroup: boolean): string {
  const key = isGroup ? sql.exec<{ key: string }>(`SELECT key FROM objects WHERE ${UNDER} ORDER BY key DESC LIMIT 1`, last).one().key : last;
  return encodeUtf8(key).toBase64();
}
