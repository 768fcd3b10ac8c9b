// The built-in class that keeps every dead letter, in its one object "index". `solid-workerd dead-letters` calls it.
import { raise } from "../core/conversions.ts";
import { currentMailbox, DurableObject } from "../objects/instance.ts";
import { deserializeFromStorage, serializeForStorage } from "../serialization/index.ts";
import { now } from "../web/clock.ts";
import { currentSender } from "./handlers.ts";
import type { DeadLetter, DeadLetterSummary } from "./mailbox.ts";
import { newTask, objectTarget, type TaskKind } from "./task.ts";
import { REVIVE } from "./wire.ts";

interface Sql {
  exec<Row>(query: string, ...bindings: unknown[]): { toArray(): Row[] };
}

const MAX_PAGE_LETTERS = 1000;

type Selection = readonly string[] | "all";

/** Workers code can change what its object reports. Whatever that says, it is listed as that object's, and goes back to it. */
function letterFrom(namespace: number, object: string, { summary, entry }: DeadLetter): DeadLetter {
  const text = (value: unknown): string => `${value as string}`.toWellFormed();
  const { id, kind, name, target, method, attempts, error, diedAt } = summary;
  return {
    namespace,
    entry,
    summary: {
      kind: text(kind) as TaskKind,
      class: text(summary.class),
      object,
      name: name === null ? null : text(name),
      target: target === null ? null : text(target),
      method: text(method),
      id: text(id),
      attempts: attempts >>> 0,
      error: text(error),
      diedAt: Number.isSafeInteger(diedAt) ? diedAt : now(),
    },
  };
}

export class DeadLetters extends DurableObject {
  static readonly durableMethods = ["bury"];
  readonly #sql = (this.ctx as { storage: { sql: Sql } }).storage.sql;

  constructor(ctx: unknown, env: unknown) {
    super(ctx, env);
    this.#sql.exec("CREATE TABLE IF NOT EXISTS letters (id TEXT PRIMARY KEY, summary TEXT, letter BLOB)");
  }

  bury(claimed: DeadLetter): void {
    const [, namespace, object] = /^(\d+)\/(\w+)$/.exec(currentSender() ?? "") ?? raise(new TypeError("A dead letter needs a sender."));
    const { owner } = currentMailbox();
    const isListedAgain = +namespace === owner.namespace && object === owner.digits;
    const letter = isListedAgain ? claimed : letterFrom(+namespace, object, claimed);
    const { summary } = letter;
    this.#sql.exec("INSERT OR IGNORE INTO letters VALUES (?, ?, ?)", summary.id, JSON.stringify(summary), serializeForStorage(letter));
  }

  list({ after = "", limit }: { after?: string; limit: number }): DeadLetterSummary[] {
    const rows = this.#sql.exec<{ summary: string }>("SELECT summary FROM letters WHERE id > ? ORDER BY id LIMIT ?", after, limit);
    return rows.toArray().map(({ summary }) => JSON.parse(summary) as DeadLetterSummary);
  }

  /** For the inspector. */
  page(range: { after?: string; limit: number }): { total: number; letters: DeadLetterSummary[] } {
    const [{ total }] = this.#sql.exec<{ total: number }>("SELECT count(*) AS total FROM letters").toArray();
    return { total, letters: this.list({ after: range.after, limit: Math.max(0, Math.min(range.limit, MAX_PAGE_LETTERS)) }) };
  }

  /** Only records the sends, for the scheduler's next wake: a command on a stopped server has no Worker to call. */
  retry(selection: Selection): string[] {
    return this.#idsOf(selection).filter((id) => {
      const [row] = this.#sql.exec<{ letter: ArrayBuffer }>("SELECT letter FROM letters WHERE id = ?", id).toArray();
      if (row === undefined) return false;
      const letter = deserializeFromStorage(new Uint8Array(row.letter)) as DeadLetter;
      currentMailbox().outbox.add(objectTarget(letter.namespace, letter.summary.object, letter.summary.name), newTask(REVIVE, [letter]));
      return this.#remove(id);
    });
  }

  drop(selection: Selection): string[] {
    return this.#idsOf(selection).filter((id) => this.#remove(id));
  }

  #idsOf(selection: Selection): readonly string[] {
    if (selection !== "all") return selection.toSorted();
    return this.#sql.exec<{ id: string }>("SELECT id FROM letters ORDER BY id").toArray().map(({ id }) => id);
  }

  #remove(id: string): boolean {
    return this.#sql.exec("DELETE FROM letters WHERE id = ? RETURNING id", id).toArray().length > 0;
  }
}
