// `performance`. Its clock is `Date.now()`, and the figures that Node would measure are zero, as in workerd.
import { assertInternal, defineInterface, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { now } from "./clock.ts";
import { EventTarget } from "./event-target.ts";
import { type MarkOptions, PerformanceEntry, PerformanceMark, PerformanceMeasure } from "./performance-entries.ts";

interface MeasureOptions {
  detail?: unknown;
  start?: number;
  end?: number;
  duration?: number;
}

export class Performance extends EventTarget {
  #entries: PerformanceEntry[] = [];

  constructor(key: unknown) {
    assertInternal(key);
    super();
  }

  get timeOrigin(): number {
    return 0;
  }

  now(): number {
    return now();
  }

  get eventCounts(): ReadonlyMap<string, number> {
    return new Map();
  }

  clearMarks(name?: string): void {
    this.#clear("mark", name);
  }

  clearMeasures(name?: string): void {
    this.#clear("measure", name);
  }

  clearResourceTimings(): void {
    this.#clear("resource", undefined);
  }

  getEntries(): PerformanceEntry[] {
    return [...this.#entries];
  }

  getEntriesByName(name: string, type?: string): PerformanceEntry[] {
    return this.#entries.filter(
      (entry) => entry.name === `${name}` && (type === undefined || entry.entryType === type),
    );
  }

  getEntriesByType(type: string): PerformanceEntry[] {
    return this.#entries.filter((entry) => entry.entryType === `${type}`);
  }

  mark(name: string, options?: MarkOptions): PerformanceMark {
    if (arguments.length === 0) throw parameterError("Performance", "mark", 1, "string");
    const mark = new PerformanceMark(name, options);
    this.#entries.push(mark);
    return mark;
  }

  measure(name: string, startOrOptions?: string | MeasureOptions, endMark?: string): PerformanceMeasure {
    if (arguments.length === 0) throw parameterError("Performance", "measure", 1, "string");
    const options: MeasureOptions = isObject(startOrOptions)
      ? (startOrOptions as MeasureOptions)
      : { start: this.#timeOf(startOrOptions), end: startOrOptions === undefined ? undefined : this.#timeOf(endMark) };
    const { start = 0, duration, end = duration === undefined ? now() : +start + +duration, detail } = options;
    const fields = {
      name: `${name}`,
      entryType: "measure",
      startTime: +start,
      duration: end >= start ? end - start : 0,
    };
    const measure = new PerformanceMeasure(INTERNAL, { ...fields, detail });
    this.#entries.push(measure);
    return measure;
  }

  setResourceTimingBufferSize(): void {}

  toJSON(): object {
    return Object.assign(Object.create(null), { timeOrigin: 0 });
  }

  get nodeTiming(): object {
    const timing = new PerformanceEntry(INTERNAL, { name: "node", entryType: "node", startTime: 0, duration: 0 });
    const moments = { nodeStart: 0, v8Start: 0, bootstrapComplete: 0, environment: 0, loopStart: 0, loopExit: 0 };
    const figures = { ...moments, idleTime: 0, uvMetricsInfo: { loopCount: 0, events: 0, eventsWaiting: 0 } };
    const json = { ...timing.toJSON(), ...figures };
    return Object.defineProperty(Object.assign(timing, figures), "toJSON", { value: () => json });
  }

  eventLoopUtilization(): object {
    return { idle: 0, active: 0, utilization: 0 };
  }

  markResourceTiming(): void {}

  timerify<Timed>(timed: Timed): Timed {
    return timed;
  }

  #timeOf(markName: unknown): number | undefined {
    if (markName === undefined) return undefined;
    return this.#entries.find((entry) => entry.entryType === "mark" && entry.name === `${markName}`)?.startTime;
  }

  /** Given a name, workerd drops entries of every type. */
  #clear(type: string, name: string | undefined): void {
    this.#entries = this.#entries.filter((entry) =>
      name === undefined ? entry.entryType !== type : entry.name !== `${name}`,
    );
  }
}
defineInterface(Performance, "Performance");

const BASIC_MEMBERS = ["timeOrigin", "now"];
const NODE_MEMBERS = ["nodeTiming", "eventLoopUtilization", "markResourceTiming", "timerify"];

/** Takes away the members that this Worker's flags do not give it. Returns whether it has the timeline. */
export function trimPerformance(): boolean {
  if (flags.enable_nodejs_perf_hooks_module) return true;
  const { prototype } = Performance;
  const hasTimeline = flags.enable_global_performance_classes;
  const absent = hasTimeline ? NODE_MEMBERS : Object.keys(prototype).filter((name) => !BASIC_MEMBERS.includes(name));
  for (const name of absent) Reflect.deleteProperty(prototype, name);
  if (!hasTimeline) Object.setPrototypeOf(prototype, Object.prototype);
  return hasTimeline;
}

export const performance = new Performance(INTERNAL);
