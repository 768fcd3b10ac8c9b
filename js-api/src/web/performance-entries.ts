// The classes of the performance timeline. workerd records marks and measures, and tells no observer of them.
import { assertInternal, constructorParameterError, defineInterface, INTERNAL } from "../core/conversions.ts";
import { now } from "./clock.ts";

interface EntryFields {
  readonly name: string;
  readonly entryType: string;
  readonly startTime: number;
  readonly duration: number;
  readonly detail?: unknown;
}

let fieldsOf: (entry: PerformanceEntry) => EntryFields;

export class PerformanceEntry {
  readonly #fields: EntryFields;

  static {
    fieldsOf = (entry) => entry.#fields;
  }

  constructor(key: unknown, fields: EntryFields) {
    assertInternal(key);
    this.#fields = fields;
  }

  get name(): string {
    return this.#fields.name;
  }

  get entryType(): string {
    return this.#fields.entryType;
  }

  get startTime(): number {
    return this.#fields.startTime;
  }

  get duration(): number {
    return this.#fields.duration;
  }

  toJSON(): object {
    const { detail, ...rest } = this.#fields;
    return Object.assign(Object.create(null), rest, detail === undefined ? {} : { detail });
  }
}
defineInterface(PerformanceEntry, "PerformanceEntry");

export interface MarkOptions {
  detail?: unknown;
  startTime?: number;
}

export class PerformanceMark extends PerformanceEntry {
  constructor(name: string, options?: MarkOptions) {
    if (arguments.length === 0) throw constructorParameterError("PerformanceMark", 1, "string");
    const { startTime = now(), detail } = options ?? {};
    super(INTERNAL, { name: `${name}`, entryType: "mark", startTime: +startTime, duration: 0, detail });
  }

  get detail(): unknown {
    return fieldsOf(this).detail ?? null;
  }
}
defineInterface(PerformanceMark, "PerformanceMark");

export class PerformanceMeasure extends PerformanceEntry {
  get detail(): unknown {
    return fieldsOf(this).detail ?? null;
  }
}
defineInterface(PerformanceMeasure, "PerformanceMeasure");

/** Only for `instanceof`: workerd never makes one. */
export class PerformanceResourceTiming extends PerformanceEntry {}
defineInterface(PerformanceResourceTiming, "PerformanceResourceTiming");

/** Only for `instanceof`, too. */
export class PerformanceObserverEntryList {
  constructor(key: unknown) {
    assertInternal(key);
  }
}
defineInterface(PerformanceObserverEntryList, "PerformanceObserverEntryList");

export class PerformanceObserver {
  static readonly supportedEntryTypes = ["mark", "measure"];

  disconnect(): void {}

  observe(): void {}

  takeRecords(): PerformanceEntry[] {
    return [];
  }
}
defineInterface(PerformanceObserver, "PerformanceObserver");
