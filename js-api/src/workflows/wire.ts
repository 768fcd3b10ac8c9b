// What passes between a Worker and the object of a Workflow instance. The object never reads a user's value: it has
// only the bytes.
import type { Bytes } from "../web/bytes.ts";

export type Duration = number | string;

/** `Workflow` in wrangler-compat. */
export interface DeclaredWorkflow {
  readonly name: string;
  readonly class: string;
  readonly worker: string;
  readonly exported: boolean;
  readonly stepLimit: number;
  readonly concurrency: number | null;
  readonly schedules: readonly string[];
  readonly successRetention: Duration | null;
  readonly errorRetention: Duration | null;
}

export interface Fault {
  readonly name: string;
  readonly message: string;
  readonly isDomException?: true;
}

export type Status = "queued" | "running" | "waiting" | "waitingForPause" | "paused" | "rollingBack" | "complete" | "errored" | "terminated";

export interface Creation {
  readonly workflow: string;
  readonly id: string;
  readonly params: Bytes;
  readonly successRetention?: Duration;
  readonly errorRetention?: Duration;
  readonly schedule?: { readonly cron: string; readonly scheduledTime: number };
}

export interface Report {
  readonly status: Status;
  readonly outputJson?: string;
  readonly error?: Fault;
}

/** Why an instance did not do as it was asked. */
export type Refusal = "missing" | "exists" | "ended" | "noSuchStep";

export const DYNAMIC_DELAY = "[dynamic]";

export interface StepConfig {
  readonly retries: { readonly limit: number; readonly delay: Duration; readonly backoff: string };
  readonly timeout: Duration;
  readonly sensitive?: "output";
}

/** The `count`th call of its kind and name, from 1. A rollback has the name and count of the step that it undoes. */
export interface StepName {
  readonly kind: "do" | "rollback" | "sleep" | "waitForEvent";
  readonly name: string;
  readonly count: number;
}

export const keyOf = ({ kind, name, count }: StepName): string => `${kind}:${count}:${name}`;
export const labelOf = ({ name, count }: StepName): string => `${name}-${count}`;

export interface StepRequest extends StepName {
  readonly config?: StepConfig;
  /** Present if the step has a rollback handler. */
  readonly rollbackConfig?: StepConfig;
  /** Of a sleep, or the timeout of a wait. */
  readonly durationMs?: number;
  readonly untilMs?: number;
  readonly eventType?: string;
  readonly isInRollback?: boolean;
}

export interface SentEvent {
  readonly type: string;
  readonly payload: Bytes;
  readonly timestampMs: number;
}

/** How a step ended. It has one of these at most. */
export interface Outcome {
  readonly value?: Bytes;
  /** The attempt that returned the value, for the run that made it and so still has it. */
  readonly valueOfAttempt?: number;
  /** The number by which the chunks of its stream are read. */
  readonly stream?: number;
  readonly event?: SentEvent;
  readonly error?: Fault;
}

export interface Attempt {
  readonly step: StepName;
  readonly number: number;
  readonly config: StepConfig;
  /** For a rollback: the step that it undoes, and why. */
  readonly undoes?: { readonly attempt: Attempt; readonly outcome: Outcome; readonly trigger: Fault };
}

export interface AttemptResult {
  readonly value?: Bytes;
  readonly isStream?: true;
  readonly error?: Fault;
  /** Present if the step must not be retried: the error as the history shows it. */
  readonly final?: Fault;
  /** Present if the whole instance fails with it. */
  readonly fatal?: Fault;
}

export type RunResult =
  | { readonly output: Bytes; readonly outputJson: string | undefined }
  | { readonly error: Fault; readonly trigger: Fault };

export interface Start extends Creation {
  readonly className: string;
  readonly createdMs: number;
  readonly stepLimit: number;
}

/** The object's side of one run. */
export interface Host {
  /** Settles when the run is over, for whatever reason. */
  attach(runner: Runner): Promise<void>;
  /** Undefined if the run was over first. */
  step(request: StepRequest): Promise<Outcome | undefined>;
  /** False if the attempt is no longer wanted. */
  writeChunk(attempt: Attempt, chunk: Bytes): Promise<boolean>;
  readChunk(stream: number, index: number): Promise<Bytes | undefined>;
  finish(result: RunResult): Promise<void>;
}

/** The Worker's side of one run. */
export interface Runner {
  attempt(attempt: Attempt): Promise<AttemptResult>;
  /** What the step's delay function gives, in milliseconds. */
  delay(attempt: Attempt, error: Fault): Promise<number | Fault>;
  /** Whether the run waits for nothing but steps. The reply follows every request that it has made so far. */
  isQuiet(): Promise<boolean>;
}

export const RUN_EVENT = "workflow";

export interface HistoryEntry {
  readonly eventId: number;
  readonly timestamp: number;
  readonly type: string;
  readonly details?: Readonly<Record<string, unknown>>;
  /** The parameters, or an output. */
  readonly outcome?: Outcome;
}

export interface HistoryPage {
  readonly entries: readonly HistoryEntry[];
  /** The last entry that was looked at. */
  readonly cursor: number;
  readonly isLast: boolean;
}

/** A stored value must fit a row. */
export const MAX_VALUE_BYTES = 8_000_000;

export const fatal = (message: string): Fault => ({ name: "WorkflowFatalError", message });
