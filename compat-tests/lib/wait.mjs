import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `check()` is truthy and returns that value. The time limit is generous: it only ends a failing test. */
export async function until(check, { timeoutMs = 60_000, what = () => String(check) } = {}) {
  for (const end = Date.now() + timeoutMs; Date.now() < end; await sleep(10)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`waited ${timeoutMs} ms for ${what()}`);
}
