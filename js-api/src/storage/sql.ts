// `storage.sql`.
import { assertInternal, defineInterface, illegalInvocation, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { assertGranted } from "../core/guard.ts";
import { declareOps } from "../core/ops.ts";
import { Arguments, toInt32 } from "./arguments.ts";
import { Cursor } from "./cursor.ts";
import { markExperimental } from "./experimental.ts";
import type { StorageHandle } from "./handle.ts";
import { Query } from "./query.ts";

const ops = declareOps<{
  op_sql_ingest(storage: number, text: string): [remainder: string, read: number, written: number, statements: number];
  op_sql_size(storage: number): number;
  op_sql_set_max_pages(storage: number, pages: number): void;
}>();

const NAME = "SqlStorage";
const NEEDS_SQLITE =
  "SQL is not enabled for this Durable Object class. To enable it, change `new_classes` to `new_sqlite_classes` " +
  "within the 'migrations' field in your wrangler.jsonc or wrangler.toml file. If using workerd directly,set " +
  "`enableSql = true` in your workerd config for the class. Note that this change cannot be made after the class is " +
  "already deployed to production.";

interface Ingested {
  readonly remainder: string;
  readonly rowsRead: number;
  readonly rowsWritten: number;
  readonly statementCount: number;
}

/** The class of the functions that `prepare` returns. */
function Statement(key: unknown): void {
  assertInternal(key);
}

export class SqlStorage {
  readonly #handle: StorageHandle;

  constructor(key: unknown, handle: StorageHandle) {
    assertGranted(key);
    this.#handle = handle;
  }

  static #of(self: unknown): StorageHandle {
    if (!isObject(self) || !(#handle in self)) throw illegalInvocation();
    if (!self.#handle.options.sqlite && !flags.experimental) throw new Error(NEEDS_SQLITE);
    return self.#handle;
  }

  exec(query: unknown = undefined, ...bindings: unknown[]): Cursor {
    const handle = SqlStorage.#of(this);
    if (arguments.length === 0) throw parameterError(NAME, "exec", 1, "String");
    return new Cursor(INTERNAL, new Query(handle, `${query}`, bindings));
  }

  /** `exec` already keeps statements, so this only remembers the text. */
  prepare(...values: unknown[]): (...bindings: unknown[]) => Cursor {
    const handle = SqlStorage.#of(this);
    const text = new Arguments(NAME, "prepare", values).string(1, "String");
    const run = (...bindings: unknown[]): Cursor => new Cursor(INTERNAL, new Query(handle, text, bindings));
    return Object.setPrototypeOf(run, Statement.prototype) as typeof run;
  }

  ingest(...values: unknown[]): Ingested {
    const storage = SqlStorage.#of(this).use();
    const text = new Arguments(NAME, "ingest", values).string(1);
    const [remainder, rowsRead, rowsWritten, statementCount] = ops.op_sql_ingest(storage, text);
    return { remainder, rowsRead, rowsWritten, statementCount };
  }

  setMaxPageCountForTest(pages: unknown): void {
    ops.op_sql_set_max_pages(SqlStorage.#of(this).use(), toInt32(pages));
  }

  get databaseSize(): number {
    return ops.op_sql_size(SqlStorage.#of(this).use());
  }
}

defineInterface(Statement, "Statement");
defineInterface(SqlStorage, NAME);
Object.assign(SqlStorage.prototype, { Cursor, Statement });
markExperimental(SqlStorage.prototype, ["prepare", "ingest", "setMaxPageCountForTest"]);
