// `env.DB`. As in workerd these are plain JavaScript classes, which convert little.
import { callWithJson } from "../builtin-classes/object.ts";
import { flags } from "../core/flags.ts";
import { arraysOf, columnsOf, metaOf, readAnswer, type Result, resultOf, rowAt } from "./results.ts";
import type { Answer, Cell, Outcome, Query } from "./wire.ts";

/** Runs the queries in one transaction. Only private fields hold it. */
type Send = (queries: readonly Query[], wantsBookmark: boolean) => Promise<Answer>;
type Run = (queries: readonly Query[]) => Promise<Outcome[]>;

const CONSTRAINTS = ["first-primary", "first-unconstrained"];

function d1Error(code: string, message: string): Error {
  return new Error(`${code}: ${message}`, { cause: new Error(message) });
}

function isByte(value: unknown): boolean {
  return typeof value === "number" && value >= 0 && value < 256;
}

function elementsOf(view: ArrayLike<number>): number[] {
  // oxlint-disable-next-line no-new-array -- Several times as fast as `Array.from`.
  const elements = new Array<number>(view.length ?? 0);
  for (let i = 0; i < elements.length; i++) elements[i] = view[i];
  return elements;
}

function toParameter(value: unknown): Cell {
  if (typeof value === "number" || typeof value === "string" || value === null) return value;
  if (typeof value === "boolean") return value ? 1 : 0;
  if (Array.isArray(value) && value.every(isByte)) return value as number[];
  if (value instanceof ArrayBuffer) return elementsOf(new Uint8Array(value));
  if (ArrayBuffer.isView(value)) return elementsOf(value as Uint8Array);
  throw d1Error("D1_TYPE_ERROR", `Type '${typeof value}' not supported for value '${value}'`);
}

class D1PreparedStatement {
  readonly #run: Run;
  readonly statement: string;
  readonly params: Cell[];

  constructor(run: Run, statement: string, params: Cell[]) {
    this.#run = run;
    this.statement = statement;
    this.params = params;
  }

  bind(...values: unknown[]): D1PreparedStatement {
    return new D1PreparedStatement(this.#run, this.statement, values.map(toParameter));
  }

  async first(column?: string): Promise<unknown> {
    const [outcome] = await this.#run([queryOf(this)]);
    if (outcome[1].length === 0) return null;
    const row = rowAt(outcome, 0);
    if (column === undefined) return row;
    if (row[column] !== undefined) return row[column];
    throw new Error(`D1_COLUMN_NOTFOUND: Column not found (${column})`, { cause: new Error("Column not found") });
  }

  async run(): Promise<Result> {
    return resultOf((await this.#run([queryOf(this)]))[0]);
  }

  async all(): Promise<Result> {
    return resultOf((await this.#run([queryOf(this)]))[0]);
  }

  async raw(options?: { readonly columnNames?: unknown }): Promise<unknown[][]> {
    const [outcome] = await this.#run([queryOf(this)]);
    const rows: unknown[][] = arraysOf(outcome);
    if (options?.columnNames) rows.unshift(columnsOf(outcome));
    return rows;
  }
}

function queryOf({ statement, params }: D1PreparedStatement): Query {
  return { sql: statement, params };
}

async function runBatch(run: Run, statements: readonly D1PreparedStatement[]): Promise<Result[]> {
  return (await run(statements.map((s) => ({ sql: s.statement, params: s.params })))).map(resultOf);
}

/** There are no replicas, so every query sees all that any bookmark stands for. */
class D1DatabaseSession {
  readonly #run: Run;
  #bookmark: string | null;

  constructor(send: Send, bookmark: string | null) {
    this.#bookmark = bookmark;
    this.#run = async (queries) => {
      const [outcomes, latest] = await send(queries, true);
      if (this.#bookmark === null || this.#bookmark.localeCompare(latest!) < 0) this.#bookmark = latest;
      return outcomes;
    };
  }

  prepare(sql: string): D1PreparedStatement {
    return new D1PreparedStatement(this.#run, sql, []);
  }

  async batch(statements: readonly D1PreparedStatement[]): Promise<Result[]> {
    return await runBatch(this.#run, statements);
  }

  getBookmark(): string | null {
    return this.#bookmark;
  }
}

class D1Database {
  readonly #send: Send;
  readonly #run: Run;

  constructor(send: Send) {
    this.#send = send;
    this.#run = async (queries) => (await send(queries, false))[0];
  }

  prepare(query: string): D1PreparedStatement {
    return new D1PreparedStatement(this.#run, query, []);
  }

  async batch(statements: readonly D1PreparedStatement[]): Promise<Result[]> {
    return await runBatch(this.#run, statements);
  }

  /** Each line is a query. workerd blames the first line, whichever failed. */
  async exec(query: string): Promise<{ count: number; duration: number }> {
    // V8's own message would quote the name that the bundler gave the parameter.
    if (query !== undefined && query !== null && typeof query.trim !== "function") throw new TypeError("query.trim is not a function");
    const lines = query.trim().split("\n");
    try {
      const outcomes = await this.#run(lines.map((sql) => ({ sql })));
      return { count: outcomes.length, duration: outcomes.reduce((sum, outcome) => sum + outcome[2], 0) };
    } catch (error) {
      const { cause } = error as { cause?: Error };
      if (cause === undefined) throw error;
      throw d1Error("D1_EXEC_ERROR", flags.d1_binding_jsrpc ? cause.message : `Error in line 1: ${lines[0]}: ${cause.message}`);
    }
  }

  withSession(constraintOrBookmark?: string): D1DatabaseSession {
    const given = constraintOrBookmark?.trim();
    return new D1DatabaseSession(this.#send, !given || CONSTRAINTS.includes(given) ? null : given);
  }

  async query(request: { readonly queries: readonly Query[]; readonly bookmark?: string }): Promise<object> {
    if (!flags.d1_binding_jsrpc) {
      throw new Error(
        "D1_ERROR: D1Database.query() requires the d1_binding_jsrpc compatibility flag. Enable d1_binding_jsrpc before calling query().",
      );
    }
    const [outcomes, bookmark] = await this.#send(request.queries, Boolean(request.bookmark));
    const results = outcomes.map((it) => ({ meta: metaOf(it), data: { kind: "raw", columns: columnsOf(it), rows: arraysOf(it) } }));
    return bookmark === null ? { results } : { results, bookmark };
  }

  /** Only D1's first databases had it, and they are gone. */
  async dump(): Promise<never> {
    throw new Error("D1_DUMP_ERROR: Status + 404", { cause: new Error("Status 404") });
  }
}

// The bundler renames a class that refers to itself.
Object.defineProperty(D1PreparedStatement, "name", { value: "D1PreparedStatement" });
Object.defineProperty(D1Database.prototype, Symbol.toStringTag, { value: "WrappedBinding", configurable: true });

export function d1Database(id: string): object {
  return new D1Database(async (queries, wantsBookmark) => {
    const reply = callWithJson<Answer>("D1DatabaseObject", id, "query", [queries, wantsBookmark, true], readAnswer);
    try {
      return await reply;
    } catch (error) {
      throw d1Error("D1_ERROR", (error as Error).message);
    }
  });
}
