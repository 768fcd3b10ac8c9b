// Compatibility dates and flags: the one table.

/** The flag that turns a behaviour on -> the flag that turns it off, and the date from which it is on by default. */
const TABLE = {
  allow_eval_during_startup: ["disallow_eval_during_startup", "2025-06-01"],
  delete_all_deletes_alarm: ["delete_all_preserves_alarm", "2026-02-24"],
  enable_ctx_exports: ["disable_ctx_exports", "2025-11-17"],
  enhanced_error_serialization: ["legacy_error_serialization", "2026-04-21"],
  rpc: ["no_rpc", "2024-04-03"],
} as const satisfies Record<string, readonly [off: string | undefined, since: string | undefined]>;

export type Flag = keyof typeof TABLE;

const state = Object.fromEntries(Object.keys(TABLE).map((name) => [name, false])) as Record<Flag, boolean>;

/** Set when an isolate starts, so not to be read at a module's top level. */
export const flags: Readonly<Record<Flag, boolean>> = state;

export function setFlags(date: string, named: readonly string[]): void {
  for (const [name, [off, since]] of Object.entries(TABLE)) {
    state[name as Flag] = named.includes(name) || (since !== undefined && date >= since && !named.includes(off));
  }
}
