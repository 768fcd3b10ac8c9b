// Types for what `solid-workerd test` adds to `cloudflare:test`. Copy this file to any folder that your tsconfig.json
// includes. It builds on the Workers types, from `wrangler types` or @cloudflare/workers-types.
declare module "solid:test" {
  type Unit = "second" | "minute" | "hour" | "day" | "week" | "month" | "year";

  /** Milliseconds, or a string such as "2 hours". A month is 30 days, and a year 365.25. */
  export type Duration = number | `${number} ${Unit}${"" | "s"}`;

  /** The one clock of dates, timers, alarms, reminders, queues, Workflows, expiry and SQLite. It never goes back. */
  export const clock: {
    /** Runs all that comes due on the way, in order and each at its own time. `advance(0)` runs what is due now. */
    advance(duration: Duration): Promise<void>;
    /** Like `advance`, to a date or to milliseconds since the epoch. */
    advanceTo(time: Date | number): Promise<void>;
    /** From now on only `advance` and `advanceTo` move the clock, in the file's later tests too. */
    freeze(): void;
    /** Lets the clock run on from the time that it shows. */
    resume(): void;
  };

  interface Stub {
    readonly id: DurableObjectId;
  }

  /** Resets the object as a crash would. Stubs that were in use stay broken, so get a new one afterwards. */
  export function crash(stub: Stub): Promise<void>;

  /** Makes the object's next commit fail. It is reset, and nothing that it sent after the write leaves. */
  export function failNextCommit(stub: Stub): Promise<void>;

  /** Crashes the object at its next commit: the write is kept, but nothing that it sent after the write leaves. */
  export function crashAfterNextCommit(stub: Stub): Promise<void>;
}
