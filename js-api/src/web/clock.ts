// `Date`, whose clock reads 0 at global scope. V8 has no hook for that, so the constructor is wrapped.
import { currentFrame } from "../core/frame.ts";

const NativeDate = globalThis.Date;
const nativeNow = NativeDate.now;

export function now(): number {
  return currentFrame().context === undefined ? 0 : nativeNow();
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
