// All that is stored of one instance. docs/workflows.md lists the keys.
import type { Bytes } from "../../web/bytes.ts";
import { now } from "../../web/clock.ts";
import type { Creation, Fault, HistoryEntry, HistoryPage, Outcome, SentEvent, Status, StepName, StepRequest } from "../wire.ts";
import { keyOf, labelOf } from "../wire.ts";
import { Blobs } from "./blobs.ts";
import { padded, type Storage } from "./storage.ts";

export interface Ending {
  readonly status: "complete" | "errored" | "terminated";
  readonly error?: Fault;
}

export interface InstanceRecord extends Omit<Creation, "params"> {
  readonly createdMs: number;
  status: Status;
  stepsEnded: number;
  eventsReceived: number;
  /** The length of all earlier pauses. */
  pausedMs: number;
  pausedSinceMs?: number;
  /** Since when it has been out of memory, and the types of event that it waits for. */
  asleep?: { readonly sinceMs: number; readonly eventTypes: readonly string[] };
  /** How it will end after its rollbacks, and the error that they are given. */
  ending?: Ending & { readonly trigger: Fault };
  error?: Fault;
  expiresMs?: number;
  codeMissingSinceMs?: number;
  /** Runs in a row that the Worker lost outside any step. */
  losses?: number;
  /** Its place in the Workflow's queue. */
  slot?: { readonly ticket: string; readonly isHeld: boolean };
}

export interface Step extends StepRequest {
  /** The id of the history entry that began it. */
  readonly id: number;
  /** Its place among the steps that have ended, from 1. */
  order?: number;
  attempts: number;
  /** Attempts that a crash, a stop or a move cut short. They do not count against the limit. */
  interruptions: number;
  isAttempting?: boolean;
  /** When a sleep or a wait ends, or the next attempt begins, by `Log.clock`. */
  dueMs?: number;
  isStream?: boolean;
  error?: Fault;
}

export interface StoredEvent extends SentEvent {
  readonly clockMs: number;
}

type StoredEntry = Omit<HistoryEntry, "eventId" | "outcome"> & { readonly step?: string };

const PAGE_ENTRIES = 256;
const PAGE_BYTES = 1024 * 1024;
const eventPrefix = (type: string): string => `event:${JSON.stringify(type)}:`;
const entryKey = (id: number): string => `history:${padded(id)}`;
const entryId = (key: string): number => Number(key.slice("history:".length));
const chunkKey = (stream: number, index: number): string => `chunk:${stream}:${index}`;

export class Log {
  /** Only in tests: whether a sleep, a timeout or the delay of a retry is over at once. */
  skipsWait: ((step: Step) => boolean) | undefined;
  readonly #kv: Storage["kv"];
  readonly #blobs: Blobs;
  #lastEntryId: number | undefined;
  #changed: PromiseWithResolvers<void> | undefined;

  constructor(
    readonly storage: Storage,
    readonly record: InstanceRecord,
  ) {
    this.#kv = storage.kv;
    this.#blobs = new Blobs(storage);
  }

  static open(storage: Storage): Log | undefined {
    const record = storage.kv.get<InstanceRecord>("instance");
    return record && new Log(storage, record);
  }

  static create(storage: Storage, { params, ...creation }: Creation): Log {
    new Blobs(storage).put("params", params);
    return new Log(storage, { ...creation, createdMs: now(), status: "queued", stepsEnded: 0, eventsReceived: 0, pausedMs: 0 });
  }

  save(): void {
    this.#kv.put("instance", this.record);
  }

  get hasEnded(): boolean {
    return this.record.expiresMs !== undefined;
  }

  /** Stands still while the instance is paused. */
  clock(): number {
    return (this.record.pausedSinceMs ?? now()) - this.record.pausedMs;
  }

  /** A pause does not put off the end of a `sleepUntil`. */
  dueOf(step: Step): number {
    if (this.skipsWait?.(step)) return 0;
    return step.untilMs === undefined ? step.dueMs! : step.untilMs - this.record.pausedMs;
  }

  params(): Bytes {
    return this.#blobs.get("params")!;
  }

  outputJson(): string | undefined {
    return this.#kv.get("output-json");
  }

  saveOutput(output: Bytes, json: string | undefined): void {
    this.#blobs.put("output", output);
    if (json !== undefined) this.#kv.put("output-json", json);
  }

  step(name: StepName): Step | undefined {
    return this.#kv.get<Step>(`step:${keyOf(name)}`);
  }

  saveStep(step: Step): void {
    this.#kv.put(`step:${keyOf(step)}`, step);
  }

  steps(): Step[] {
    return Array.from(this.#kv.list<Step>({ prefix: "step:" }), ([, step]) => step);
  }

  /** Returns its order. */
  endStep(step: Step, { value, event, error }: Outcome): number {
    if (value) this.#blobs.put(`result:${step.id}`, value);
    else if (event) this.#kv.put(`result:${step.id}`, event);
    Object.assign(step, { order: ++this.record.stepsEnded, error, isAttempting: false });
    this.record.losses = undefined;
    this.saveStep(step);
    this.save();
    return step.order!;
  }

  outcomeOf({ id, kind, error, isStream }: Step): Outcome {
    if (error) return { error };
    if (isStream) return { stream: id };
    if (kind === "do") return { value: this.#blobs.get(`result:${id}`) };
    return kind === "waitForEvent" ? { event: this.#kv.get(`result:${id}`) } : {};
  }

  saveChunk(stream: number, index: number, chunk: Bytes): void {
    this.#blobs.put(chunkKey(stream, index), chunk);
  }

  chunk(stream: number, index: number): Bytes | undefined {
    return this.#blobs.get(chunkKey(stream, index));
  }

  deleteChunks(stream: number): void {
    for (let index = 0; this.#blobs.delete(chunkKey(stream, index)); ) index++;
  }

  saveEvent(type: string, payload: Bytes): void {
    const event: StoredEvent = { type, payload, timestampMs: now(), clockMs: this.clock() };
    this.#kv.put(eventPrefix(type) + padded(++this.record.eventsReceived), event);
    this.save();
  }

  /** The oldest that no step has taken, each with its key. */
  events(type: string, limit: number): [string, StoredEvent][] {
    return [...this.#kv.list<StoredEvent>({ prefix: eventPrefix(type), limit })];
  }

  deleteEvent(key: string): void {
    this.#kv.delete(key);
  }

  /** Adds to the history, and returns the entry's id. */
  append(type: string, step?: StepName, details?: object): number {
    const id = (this.#lastEntryId = this.#findLastEntryId() + 1);
    const entry: StoredEntry = step
      ? { type, timestamp: now(), step: keyOf(step), details: { stepName: labelOf(step), ...details } }
      : { type, timestamp: now(), details: { ...details } };
    this.#kv.put(entryKey(id), entry);
    this.announce();
    return id;
  }

  /** Resolves at the next change to the history. */
  changed(): Promise<void> {
    return (this.#changed ??= Promise.withResolvers<void>()).promise;
  }

  announce(): void {
    this.#changed?.resolve();
    this.#changed = undefined;
  }

  page(after: number, filter: readonly string[] | undefined): HistoryPage {
    const entries: HistoryEntry[] = [];
    let [cursor, bytes] = [after, 0];
    const stored = [...this.#kv.list<StoredEntry>({ prefix: "history:", startAfter: entryKey(after), limit: PAGE_ENTRIES })];
    for (const [key, entry] of stored) {
      if (bytes > PAGE_BYTES) break;
      cursor = entryId(key);
      if (filter?.includes(entry.type) === false) continue;
      const shown = this.#show(cursor, entry);
      bytes += shown.outcome?.value?.length ?? 0;
      entries.push(shown);
    }
    return { entries, cursor, isLast: this.hasEnded && cursor >= this.#findLastEntryId() };
  }

  /** Forgets every event, and `from` with each step that began after it. Without `from`, it forgets all steps. */
  rewind(from: Step | undefined): void {
    const kept = new Set<string>();
    for (const step of this.steps()) {
      if (from && step.id < from.id) kept.add(keyOf(step));
      else {
        this.#kv.delete(`step:${keyOf(step)}`);
        this.#blobs.delete(`result:${step.id}`);
        this.deleteChunks(step.id);
      }
    }
    const isKept = ({ type, step }: StoredEntry): boolean => (step ? kept.has(step) : type === "workflow_queued" || type === "workflow_started");
    this.#blobs.delete("output");
    const doomed = ["output-json"];
    for (const [key, entry] of this.#kv.list<StoredEntry>({ prefix: "history:" })) if (!from || !isKept(entry)) doomed.push(key);
    for (const [key] of this.#kv.list({ prefix: "event:" })) doomed.push(key);
    for (const key of doomed) this.#kv.delete(key);
    this.#lastEntryId = undefined;
  }

  #findLastEntryId(): number {
    if (this.#lastEntryId !== undefined) return this.#lastEntryId;
    const [last] = [...this.#kv.list({ prefix: "history:", reverse: true, limit: 1 })];
    return last ? entryId(last[0]) : 0;
  }

  #show(eventId: number, { type, timestamp, details, step: key }: StoredEntry): HistoryEntry {
    const entry = { eventId, timestamp, type, details };
    if (type === "workflow_started") return { ...entry, outcome: { value: this.params() } };
    if (type === "workflow_completed") return { ...entry, outcome: { value: this.#blobs.get("output") } };
    if (type !== "step_completed") return entry;
    const step = this.#kv.get<Step>(`step:${key}`)!;
    return step.config!.sensitive ? { ...entry, details: { ...details, output: "[REDACTED]" } } : { ...entry, outcome: this.outcomeOf(step) };
  }
}
