// Stops and moves the host's one clock. runtime/engine/src/shard/test_clock.rs has the scheduler's part.
import { currentContext } from "../../core/context.ts";
import { declareOps } from "../../core/ops.ts";
import { now } from "../../web/clock.ts";
import { asOwnEvent } from "../../worker/late-main.ts";
import { durationMs } from "../../workflows/duration.ts";
import { command } from "../cloudflare-test/objects.ts";
import { driverCalls } from "../driver.ts";
import { formatByHostClock } from "./intl.ts";

const ops = declareOps<{
  op_test_hold_clock(isHeld: boolean): void;
  op_test_step_clock(context: number, limitMs: number): number;
}>();

const MAX_STEPS = 1_000_000;
/** The end of SQLite's calendar. */
const LATEST_MS = Date.UTC(10_000, 0, 1) - 1;

let isFrozen = false;
let isAdvancing = false;

formatByHostClock();

/** A handler that waits for Vite to supply a module has not settled, though the scheduler has nothing to run. */
async function step(limitMs: number): Promise<void> {
  for (let toMs = limitMs; ; toMs = now()) {
    const { answered } = driverCalls;
    await command((context) => ops.op_test_step_clock(context, toMs)).done;
    if (driverCalls.isIdle && driverCalls.answered === answered) return;
    await asOwnEvent(driverCalls.idle());
  }
}

async function stepTo(targetMs: number): Promise<void> {
  if (targetMs > LATEST_MS) throw new RangeError("The clock cannot advance past the year 9999.");
  await step(now());
  for (let steps = 0; now() < targetMs; steps++) {
    if (steps === MAX_STEPS) throw new RangeError(`One advance of the clock can stop at no more than ${MAX_STEPS} due times.`);
    await step(targetMs);
  }
}

/** `targetOf` is given the time at which the clock has stopped. */
async function travel(targetOf: (nowMs: number) => number): Promise<void> {
  if (isAdvancing) throw new Error("The clock is already advancing. Await each call of advance() and advanceTo() before the next.");
  const arrive = (): void => {
    isAdvancing = false;
    ops.op_test_hold_clock(false);
  };
  const forgetEnd = currentContext().onEnd(arrive);
  isAdvancing = true;
  ops.op_test_hold_clock(true);
  try {
    await stepTo(targetOf(now()));
  } finally {
    forgetEnd();
    arrive();
  }
}

function setFrozen(freezes: boolean): void {
  if (freezes !== isFrozen) ops.op_test_hold_clock(freezes);
  isFrozen = freezes;
}

const iso = (timeMs: number): string => new Date(timeMs).toISOString();

export const clock = {
  async advance(duration: unknown): Promise<void> {
    const byMs = durationMs(duration, NaN);
    if (!(byMs >= 0)) {
      throw new TypeError(`clock.advance() takes milliseconds, from 0 up, or a duration such as "2 hours", but got ${String(duration)}.`);
    }
    await travel((nowMs) => nowMs + Math.round(byMs));
  },

  async advanceTo(time: unknown): Promise<void> {
    const targetMs = typeof time === "number" || time instanceof Date ? Math.ceil(+time) : NaN;
    if (Number.isNaN(targetMs)) throw new TypeError(`clock.advanceTo() takes a Date or milliseconds since 1970, but got ${String(time)}.`);
    if (targetMs < now()) throw new RangeError(`The clock cannot go back: it is ${iso(now())}, which is after ${iso(targetMs)}.`);
    await travel(() => targetMs);
  },

  freeze: (): void => setFrozen(true),
  resume: (): void => setFrozen(false),
};
