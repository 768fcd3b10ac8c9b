// Gives up on a host whose code never yields, where Vitest's own timers cannot fire, and names what was running.
import type { Progress } from "../../js-api/src/testing/wire.ts";
import type { HostProcess } from "./host-process.ts";

/** Time is counted in these, so that a pause of the driver itself is not held against the host. */
const TICK_MS = 500;
/** A test that overruns its timeout but does end is better reported by Vitest. */
const PATIENCE = 2;
const SHORTEST_LIMIT_MS = 3000;
/** Outside tests, a large module may be compiling. */
const SHORTEST_LOADING_LIMIT_MS = 30_000;

export interface Timeouts {
  readonly testTimeout: number;
  readonly hookTimeout: number;
}

function limitMs({ testTimeout, hookTimeout }: Timeouts, running: Progress | undefined): number {
  // A timeout of 0 is none.
  const longestMs = Math.max(hookTimeout || Infinity, (running?.timeoutMs ?? testTimeout) || Infinity);
  return Math.max(PATIENCE * longestMs, running?.test === undefined ? SHORTEST_LOADING_LIMIT_MS : SHORTEST_LIMIT_MS);
}

function placeOf(running: Progress | undefined): string {
  if (running === undefined) return "before its first test";
  return running.test === undefined ? `in ${running.file}` : `in the test "${running.test}" of ${running.file}`;
}

/** `onFailure` also hears of a host that dies. */
export function guardHost(host: HostProcess, timeouts: Timeouts, onFailure: (error: Error) => void): void {
  let running: Progress | undefined;
  let silentMs = 0;
  const fail = (message: string): void => {
    clearInterval(ticking);
    host.removeAllListeners("error").kill();
    onFailure(Object.assign(new Error(message), { stack: "" }));
  };
  const ticking = setInterval(() => {
    silentMs += TICK_MS;
    if (host.listenerCount("error") === 0) clearInterval(ticking);
    else if (silentMs === 2 * TICK_MS) host.send({ topic: "ping" });
    else if (silentMs > limitMs(timeouts, running)) {
      fail(`Code ${placeOf(running)} has run for ${Math.floor(silentMs / 1000)} s without yielding, so its process was ended.`);
    }
  }, TICK_MS).unref();
  host.on("message", (message) => {
    silentMs = 0;
    if (message.topic === "progress") running = message;
  });
  host.on("error", (error) => fail(`${error.message.replace(/\.$/, "")}, ${placeOf(running)}.`));
}
