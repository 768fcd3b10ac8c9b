// `node:perf_hooks`.
import unenv from "unenv/node/perf_hooks";
import * as classes from "../web/performance-entries.ts";
import { Performance, performance } from "../web/performance.ts";
import { unimplemented } from "./errors.ts";
import { validateInteger, validateNumber } from "./validators.ts";

/** Keeps three significant digits of each value, so that its size is bounded. */
class RecordableHistogram {
  readonly #counts = new Map<number, number>();
  count = 0;
  min = 2 ** 63;
  max = 0;
  exceeds = 0;

  #add(value: number, times: number): void {
    const bucket = value < 2048 ? value : Number(value.toPrecision(3));
    this.#counts.set(bucket, (this.#counts.get(bucket) ?? 0) + times);
    this.count += times;
    this.min = Math.min(this.min, bucket);
    this.max = Math.max(this.max, bucket);
  }

  #average(measure: (value: number) => number): number {
    return this.#counts.entries().reduce((sum, [value, times]) => sum + measure(value) * times, 0) / this.count;
  }

  record(value: number | bigint): void {
    if (typeof value !== "bigint") validateInteger(value, "val", 1);
    this.#add(Number(value), 1);
  }

  add(other: RecordableHistogram): void {
    for (const [value, times] of Array.from(other.#counts)) this.#add(value, times);
  }

  reset(): void {
    this.#counts.clear();
    Object.assign(this, new RecordableHistogram());
  }

  get mean(): number {
    return this.#average((value) => value);
  }

  get stddev(): number {
    const { mean } = this;
    return Math.sqrt(this.#average((value) => (value - mean) ** 2));
  }

  percentile(percent: number): number {
    validateNumber(percent, "percentile");
    let wanted = Math.max(Math.round((percent / 100) * this.count), 1);
    return [...this.#counts].sort(([a], [b]) => a - b).find(([, times]) => (wanted -= times) <= 0)?.[0] ?? this.max;
  }
}

export default {
  ...classes,
  ...unimplemented("", "importHistogram monitorEventLoopDelay"),
  constants: unenv.constants,
  createHistogram: () => new RecordableHistogram(),
  eventLoopUtilization: () => ({ idle: 0, active: 0, utilization: 0 }),
  Performance,
  performance,
  timerify: (action: unknown) => action,
};
