// The tables of a queue. Messages that are added together, and differ only in id and body, share one row.
//
// A row is never rewritten. Until all its messages have been removed, `removed` lists those that have.
import { concatBytes } from "../../web/bytes.ts";
import type { ContentType } from "../wire.ts";

interface Cursor {
  raw(): IterableIterator<unknown[]>;
  close(): void;
}

export interface Sql {
  readonly databaseSize: number;
  exec(query: string, ...bindings: unknown[]): Cursor;
}

/** The order of delivery. */
export interface Position {
  readonly dueMs: number;
  readonly seq: number;
}

/** `seq` is that of its last message. */
interface Row {
  readonly seq: number;
  readonly count: number;
}

export interface Unstored extends Position {
  readonly id: string;
  readonly sentMs: number;
  readonly failures: number;
  readonly contentType: ContentType;
  readonly body: Uint8Array;
}

export interface Stored extends Unstored {
  readonly row: Row;
}

/** `count` and `bytes` are of the messages that were due by `untilMs`, so that no call has to add them all up. */
export interface Totals {
  readonly lastSeq: number;
  readonly untilMs: number;
  readonly count: number;
  readonly bytes: number;
}

export const ID_DIGITS = 32;
/** Sharing a row gains a larger body nothing, and costs it a copy. */
const SHARED_ROW_BYTES = 32_000;

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS messages (
    seq INTEGER PRIMARY KEY, due_ms INTEGER, ids TEXT, sent_ms INTEGER, failures INTEGER, content_type TEXT, bodies BLOB, sizes TEXT);
  CREATE INDEX IF NOT EXISTS messages_by_time ON messages (due_ms);
  CREATE TABLE IF NOT EXISTS removed (seq INTEGER PRIMARY KEY, places TEXT);
  CREATE TABLE IF NOT EXISTS totals (one INTEGER PRIMARY KEY, last_seq INTEGER, until_ms INTEGER, count INTEGER, bytes INTEGER)`;

/** No row changes. The new names make an earlier version fail, where it would take a shared row for one message. */
const FROM_ONE_MESSAGE_A_ROW = `
  ALTER TABLE messages RENAME id TO ids;
  ALTER TABLE messages RENAME body TO bodies;
  ALTER TABLE messages ADD sizes TEXT`;

const SELECT = `
  SELECT due_ms, seq, ids, sent_ms, failures, content_type, bodies, sizes, (SELECT places FROM removed WHERE seq = messages.seq)
  FROM messages INDEXED BY messages_by_time`;
/** In two parts, since SQLite would step through all the rows of the same millisecond to compare a pair. */
const AFTER = `${SELECT} WHERE due_ms = ?1 AND seq > ?2 UNION ALL ${SELECT} WHERE due_ms > ?1 AND due_ms <= ?3 ORDER BY due_ms, seq`;
type Cells = [number, number, string, number, number, ContentType, ArrayBuffer, string | null, string | null];

const MARK_REMOVED = "INSERT INTO removed VALUES (?, ?) ON CONFLICT DO UPDATE SET places = places || excluded.places RETURNING length(places) / 2";

const placeOf = ({ seq, row }: Stored): number => row.count - 1 - (row.seq - seq);

function areAlike(one: Unstored, other: Unstored): boolean {
  return one.dueMs === other.dueMs && one.sentMs === other.sentMs && one.failures === other.failures && one.contentType === other.contentType;
}

function* runsOf(messages: readonly Unstored[]): Generator<Unstored[]> {
  for (let start = 0, end = 1; start < messages.length; start = end++) {
    let bytes = messages[start].body.length;
    while (end < messages.length && areAlike(messages[start], messages[end]) && (bytes += messages[end].body.length) <= SHARED_ROW_BYTES) end++;
    yield messages.slice(start, end);
  }
}

export class Rows {
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
    sql.exec(SCHEMA);
    if (this.#first("SELECT 1 FROM pragma_table_info('messages') WHERE name = 'id'")) sql.exec(FROM_ONE_MESSAGE_A_ROW);
  }

  totals(): Totals {
    const [lastSeq, untilMs, count, bytes] = this.#first<number[]>("SELECT last_seq, until_ms, count, bytes FROM totals") ?? [0, 0, 0, 0];
    return { lastSeq, untilMs, count, bytes };
  }

  saveTotals({ lastSeq, untilMs, count, bytes }: Totals): void {
    this.#sql.exec("REPLACE INTO totals VALUES (1, ?, ?, ?, ?)", lastSeq, untilMs, count, bytes);
  }

  /** For a time of which no message has been removed yet. */
  dueBetween(afterMs: number, untilMs: number): [count: number, bytes: number] {
    const sum = `SELECT total(length(ids) / ${ID_DIGITS}), total(length(bodies)) FROM messages WHERE due_ms > ? AND due_ms <= ?`;
    return this.#first(sum, afterMs, untilMs)!;
  }

  firstDueAfter(timeMs: number): number {
    return this.#first<[number | null]>("SELECT min(due_ms) FROM messages WHERE due_ms > ?", timeMs)![0] ?? Infinity;
  }

  /** Their numbers have no gaps. */
  insert(messages: readonly Unstored[]): Stored[] {
    const stored: Stored[] = [];
    for (const run of runsOf(messages)) {
      const { seq, dueMs, sentMs, failures, contentType } = run.at(-1)!;
      const [ids, parts] = [run.map(({ id }) => id).join(""), run.map(({ body }) => body)];
      const [bodies, sizes] = run.length === 1 ? [parts[0], null] : [concatBytes(parts), JSON.stringify(parts.map(({ length }) => length))];
      this.#sql.exec("INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", seq, dueMs, ids, sentMs, failures, contentType, bodies, sizes);
      const row = { seq, count: run.length };
      for (const message of run) stored.push({ seq: message.seq, dueMs, id: message.id, sentMs, failures, contentType, body: message.body, row });
    }
    return stored;
  }

  /** Reads whole rows, until it has `wanted` messages or more. */
  after(position: Position, dueByMs: number, wanted: number): Stored[] {
    const messages: Stored[] = [];
    const cursor = this.#sql.exec(AFTER, position.dueMs, position.seq, dueByMs);
    for (const cells of cursor.raw()) {
      const [dueMs, lastSeq, ids, sentMs, failures, contentType, bodies, sizesJson, places] = cells as Cells;
      const sizes = sizesJson === null ? [bodies.byteLength] : (JSON.parse(sizesJson) as number[]);
      const removed = places === null ? undefined : Uint8Array.fromHex(places);
      const row = { seq: lastSeq, count: sizes.length };
      for (let place = 0, offset = 0; place < row.count; offset += sizes[place++]) {
        const seq = lastSeq - (row.count - 1 - place);
        if (removed?.includes(place) || (dueMs === position.dueMs && seq <= position.seq)) continue;
        const id = ids.slice(place * ID_DIGITS, (place + 1) * ID_DIGITS);
        messages.push({ seq, dueMs, id, sentMs, failures, contentType, body: new Uint8Array(bodies, offset, sizes[place]), row });
      }
      if (messages.length >= wanted) break;
    }
    cursor.close();
    return messages;
  }

  remove(messages: readonly Stored[]): void {
    const emptied: number[] = [];
    for (const [seq, sharers] of Map.groupBy(messages, ({ row }) => row.seq)) {
      const { count } = sharers[0].row;
      if (sharers.length < count) {
        if (this.#first<[number]>(MARK_REMOVED, seq, Uint8Array.from(sharers, placeOf).toHex())![0] < count) continue;
        this.#sql.exec("DELETE FROM removed WHERE seq = ?", seq);
      }
      emptied.push(seq);
    }
    if (emptied.length > 0) this.#sql.exec("DELETE FROM messages WHERE seq IN (SELECT value FROM json_each(?))", JSON.stringify(emptied));
  }

  /** For a query that gives one row at most. */
  #first<Result>(query: string, ...bindings: unknown[]): Result | undefined {
    return this.#sql.exec(query, ...bindings).raw().next().value as Result | undefined;
  }
}
