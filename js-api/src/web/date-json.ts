// `Date.prototype.toJSON`, several times quicker than V8's, which calls out three times and formats with printf.
// Whatever is not an ordinary date from 1970 to 9999, with its own methods in place, is left to V8's.
const { prototype } = globalThis.Date;
const { toISOString, toJSON: nativeToJson, valueOf, [Symbol.toPrimitive]: toPrimitive } = prototype;
const { apply } = Reflect;
const { fromCharCode } = String;

const DAY_MS = 86_400_000;
const YEAR_10000_MS = 253_402_300_800_000;
/** From 1 March of the year 0. Years that begin in March have their leap day last. */
const DAYS_BEFORE_1970 = 719_468;
const DAYS_IN_400_YEARS = 146_097;
const DAYS_IN_4_YEARS = 1461;
/** From March, the lengths of the months repeat after five. */
const DAYS_IN_5_MONTHS = 153;
const [ZERO, DASH, T, COLON, DOT, Z] = Array.from("0-T:.Z", (character) => character.charCodeAt(0));

const quotient = (dividend: number, divisor: number): number => (dividend / divisor) | 0;
const digit = (value: number, place: number): number => ZERO + (quotient(value, place) % 10);

function isoTextOf(timeMs: number): string {
  const days = quotient(timeMs, DAY_MS);
  const ms = (timeMs - days * DAY_MS) | 0;
  // Counting in quarter days spreads the leap days evenly.
  const quarters = 4 * (days + DAYS_BEFORE_1970) + 3;
  const quartersOfCentury = quarters % DAYS_IN_400_YEARS | 3;
  const dayOfYear = (quartersOfCentury % DAYS_IN_4_YEARS) >> 2;
  const fifths = 5 * dayOfYear + 2;
  const month = ((quotient(fifths, DAYS_IN_5_MONTHS) + 2) % 12) + 1;
  const day = quotient(fifths % DAYS_IN_5_MONTHS, 5) + 1;
  const year = 100 * quotient(quarters, DAYS_IN_400_YEARS) + quotient(quartersOfCentury, DAYS_IN_4_YEARS) + (month <= 2 ? 1 : 0);
  const hour = quotient(ms, 3_600_000);
  const minute = quotient(ms, 60_000) % 60;
  const second = quotient(ms, 1000) % 60;
  return fromCharCode(
    digit(year, 1000), digit(year, 100), digit(year, 10), digit(year, 1), DASH, digit(month, 10), digit(month, 1), DASH, digit(day, 10), digit(day, 1),
    T, digit(hour, 10), digit(hour, 1), COLON, digit(minute, 10), digit(minute, 1), COLON, digit(second, 10), digit(second, 1),
    DOT, digit(ms, 100), digit(ms, 10), digit(ms, 1), Z,
  );
}

/** A method, so that it is no constructor. */
export const { toJSON } = {
  toJSON(this: Date | undefined, _key: unknown): unknown {
    const isOrdinary = this?.[Symbol.toPrimitive] === toPrimitive && this.valueOf === valueOf && this.toISOString === toISOString;
    const timeMs = isOrdinary ? this.valueOf() : NaN;
    return timeMs >= 0 && timeMs < YEAR_10000_MS ? isoTextOf(timeMs) : apply(nativeToJson, this, []);
  },
};
