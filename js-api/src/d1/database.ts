// The built-in class of D1 databases. An object is named by the database's id, and holds only the user's tables.
import { JsonText } from "../builtin-classes/json-calls.ts";
import { wakeAfter, type Wakeup } from "../core/wakeups.ts";
import { DurableObject } from "../objects/instance.ts";
import { nextTurn } from "../storage/transaction.ts";
import { type Bytes, concatBytes } from "../web/bytes.ts";
import { encodeUtf8 } from "../web/encoding.ts";
import { Connection } from "./builtin/connection.ts";
import type { Query } from "./wire.ts";

/** After this long without its next part, a script's command is taken to be gone. */
const SCRIPT_PATIENCE_MS = 10_000;
const MAX_WAITING_CALLS = 50_000;
const NO_PARAMETERS: readonly [] = [];

/** One of the calls in which a command sends a script. */
interface ScriptPart {
  readonly scriptId: string;
  readonly statements: readonly string[];
  readonly isFirst: boolean;
  readonly isLast: boolean;
  readonly isDump: boolean;
}

/** A transaction that lasts from one call to the next. All other calls wait for its end. */
interface OpenScript {
  readonly id: string;
  readonly ended: PromiseWithResolvers<void>;
  waitingCalls: number;
  timer?: Wakeup;
}

function hasStatement({ sql }: Query): boolean {
  if (typeof sql !== "string") throw new TypeError("The SQL of a statement must be a string.");
  return (sql.includes("--") ? sql.replace(/--.*/g, "") : sql).trim() !== "";
}

export class D1DatabaseObject extends DurableObject {
  readonly #connection = new Connection();
  #script: OpenScript | undefined;

  /** Runs them in one transaction, and returns an `Answer`. */
  query(queries: readonly Query[], wantsBookmark: boolean, readsPacked = false): JsonText | Promise<JsonText> {
    if (this.#script !== undefined) return this.#afterScripts(() => this.query(queries, wantsBookmark, readsPacked));
    const given = queries.filter(hasStatement);
    if (given.length === 0) throw new Error("No SQL statements detected.");
    const connection = this.#connection;
    const [parts, packed]: [Bytes[], ArrayBuffer[] | undefined] = [[], readsPacked ? [] : undefined];
    let [outcomes, packedBytes] = ["", 0];
    connection.begin(false);
    try {
      for (const { sql, params } of given) {
        outcomes += (outcomes && ",") + connection.run(sql, params ?? NO_PARAMETERS, outcomes.length + packedBytes, packed);
        const cells = packed?.pop();
        if (cells === undefined) continue;
        parts.push(new Uint8Array(cells));
        packedBytes += cells.byteLength;
      }
      connection.commit();
    } catch (error) {
      connection.rollBack();
      throw error;
    }
    const json = `[[${outcomes}],${wantsBookmark ? `"${connection.nextBookmark()}"` : null}]`;
    return new JsonText(parts.length === 0 ? json : concatBytes([...parts, encodeUtf8(json)]));
  }

  /** Returns `{outcomes}` of the statements that ran. With an `error` too, the whole script is rolled back. */
  runScript(part: ScriptPart): JsonText | Promise<JsonText> {
    const connection = this.#connection;
    if (part.isFirst) {
      if (this.#script !== undefined) return this.#afterScripts(() => this.runScript(part));
      connection.begin(true);
      if (part.isDump) connection.checkReferencesLast();
      this.#script = { id: part.scriptId, ended: Promise.withResolvers(), waitingCalls: 0 };
    }
    const script = this.#script;
    if (script?.id !== part.scriptId) throw new Error("The database was restarted or stopped waiting, so nothing was applied.");
    script.timer?.cancel();
    script.timer = undefined;
    let outcomes = "";
    try {
      for (const sql of part.statements) {
        outcomes += (outcomes && ",") + connection.run(sql, NO_PARAMETERS, outcomes.length);
      }
      if (part.isLast) connection.commit();
    } catch (error) {
      this.abandonScript(script.id);
      return new JsonText(`{"outcomes":[${outcomes}],"error":${JSON.stringify((error as Error).message)}}`);
    }
    if (part.isLast) this.#release(script);
    else script.timer = wakeAfter(SCRIPT_PATIENCE_MS, () => this.abandonScript(script.id));
    return new JsonText(`{"outcomes":[${outcomes}]}`);
  }

  abandonScript(scriptId: string): void {
    if (this.#script?.id !== scriptId) return;
    this.#release(this.#script);
    this.#connection.rollBack();
  }

  #release(script: OpenScript): void {
    script.timer?.cancel();
    this.#script = undefined;
    script.ended.resolve();
  }

  /** Each waiter gets a turn, and so a commit, of its own. */
  async #afterScripts<Result>(run: () => Result | Promise<Result>): Promise<Result> {
    const script = this.#script!;
    if (++script.waitingCalls > MAX_WAITING_CALLS) throw new Error("D1 DB is overloaded. Too many requests queued.");
    await script.ended.promise;
    await nextTurn();
    return run();
  }
}
