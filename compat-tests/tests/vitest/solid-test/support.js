import { reset } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { clock } from "solid:test";
import { afterEach, beforeEach } from "vitest";
import { events } from "./worker.js";

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
export let startMs;

export const thing = (name = "thing") => env.THING.getByName(name);
/** With times counted from the start of the test. */
export const happened = () => events.map(([what, timeMs]) => [what, timeMs - startMs]);

beforeEach(() => {
  clock.freeze();
  events.length = 0;
  startMs = Date.now();
});
afterEach(reset);
