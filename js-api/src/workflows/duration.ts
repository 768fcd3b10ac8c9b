// Durations as Workflows reads them.

const DAY_MS = 86_400_000;
const UNIT_MS = new Map([
  ["second", 1000],
  ["minute", 60_000],
  ["hour", 3_600_000],
  ["day", DAY_MS],
  ["week", 7 * DAY_MS],
  ["month", 30 * DAY_MS],
  ["year", 365.25 * DAY_MS],
]);

/** NaN for what is no duration. As on Cloudflare, an unknown unit stands for milliseconds. */
export function durationMs(duration: unknown, unknownUnitMs = 1): number {
  if (typeof duration === "number") return duration;
  if (typeof duration !== "string") return NaN;
  const [, amount = duration, unit = ""] = /^([^ ]+) +(\w+?)s?$/.exec(duration) ?? [];
  return Number(amount) * (UNIT_MS.get(unit) ?? unknownUnitMs);
}
