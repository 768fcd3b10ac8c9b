// Numbers, sizes and times as people read them.
const SECOND_MS = 1000;
const TIME_UNITS: readonly [name: string, ms: number][] = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", SECOND_MS]];
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const exactTimeOfDay = new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });
const day = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

export const count = (value: number): string => whole.format(value);
export const compact = (value: number): string => short.format(value);
export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const shortId = (id: string): string => `${id.slice(0, 12)}…`;

// A stored time can lie outside the range of dates.
const formatTime = (format: Intl.DateTimeFormat, timeMs: number): string => (Number.isNaN(new Date(timeMs).getTime()) ? "never" : format.format(timeMs));
export const clock = (timeMs: number): string => formatTime(timeOfDay, timeMs);
export const exactClock = (timeMs: number): string => formatTime(exactTimeOfDay, timeMs);
export const moment = (timeMs: number): string => formatTime(dayAndTime, timeMs);
export const exactMoment = (timeMs: number): string => `${formatTime(day, timeMs)}, ${exactClock(timeMs)}`;

export function bytes(value: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), BYTE_UNITS.length - 1);
  return `${Number((value / 1000 ** power).toPrecision(3))} ${BYTE_UNITS[power]}`;
}

/** In the largest unit of which it has two. */
export function duration(ms: number): string {
  const unit = TIME_UNITS.find(([, unitMs]) => ms >= 2 * unitMs);
  return unit === undefined ? `${ms < 10 ? Number(ms.toFixed(1)) : count(Math.round(ms))} ms` : `${count(Math.round(ms / unit[1]))} ${unit[0]}`;
}

export function relative(timeMs: number): string {
  const aheadMs = timeMs - Date.now();
  if (Math.abs(aheadMs) < 2 * SECOND_MS) return aheadMs > 0 ? "now" : "just now";
  return aheadMs > 0 ? `in ${duration(aheadMs)}` : `${duration(-aheadMs)} ago`;
}
