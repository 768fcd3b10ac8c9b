// `Date`, whose clock reads 0 at global scope. V8 has no hook for that, so the constructor is wrapped.
import { currentFrame } from "../core/frame.ts";
import { declareOps } from "../core/ops.ts";
import { toJSON } from "./date-json.ts";

const ops = declareOps<{ op_clock_now(): number }>();

const NativeDate = globalThis.Date;
export const systemNow = NativeDate.now;
let readClock = systemNow;

/** For a test host, where runtime/clock can differ from the system's clock. */
export function useHostClock(): void {
  readClock = () => ops.op_clock_now();
}

export function now(): number {
  return currentFrame().context === undefined ? 0 : readClock();
}

export function Date(...values: unknown[]): unknown {
  if (new.target === undefined) return new NativeDate(now()).toString();
  const given = values.length === 0 ? [now()] : values;
  return Reflect.construct(NativeDate, given, new.target === Date ? NativeDate : new.target);
}

Object.defineProperties(Date, Object.getOwnPropertyDescriptors(NativeDate));
Object.defineProperty(Date, "now", { value: now });
Object.defineProperty(now, "name", { value: "now" });
Object.defineProperty(NativeDate.prototype, "constructor", { value: Date });
Object.defineProperty(NativeDate.prototype, "toJSON", { value: toJSON });
