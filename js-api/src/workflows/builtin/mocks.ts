// Only under `solid-workerd test`: what a test has changed about one instance's steps, and a run that heeds it.
import { deserializeFromStorage, serializeForStorage } from "../../serialization/codec.ts";
import type { Bytes } from "../../web/bytes.ts";
import type { Attempt, AttemptResult, Outcome, Runner, StepName, StepRequest } from "../wire.ts";
import { keyOf } from "../wire.ts";
import { Blobs } from "./blobs.ts";
import type { Step } from "./log.ts";
import { HostTarget, type Session } from "./session.ts";
import type { Storage } from "./storage.ts";

export type Modification =
  /** Without `steps`, every wait of the kind. A `do` step waits for its next attempt. */
  | { readonly type: "skipWaits"; readonly kind: StepName["kind"]; readonly steps?: readonly StepName[] }
  | { readonly type: "result"; readonly step: StepName; readonly result: AttemptResult; readonly chunks?: readonly Bytes[] }
  /** Without `times`, every attempt fails. Those with it take the attempts in turn. */
  | { readonly type: "error" | "timeout"; readonly step: StepName; readonly result: AttemptResult; readonly times?: number }
  | { readonly type: "event"; readonly eventType: string; readonly payload: Bytes };

type OfStep = Extract<Modification, { step: StepName }>;

const KEY = "mocks";
const AFTER_RESULT = {
  result: (name: string) => `mock step '${name}' multiple times!`,
  error: (name: string) => `mock error on step '${name}' after mocking its result!`,
  timeout: (name: string) => `force timeout on step '${name}' after mocking its result!`,
};

/** Kept in the instance's storage, so they outlast an eviction and a restart, and are deleted with it. */
export class Mocks {
  readonly #blobs: Blobs;
  readonly #all: Modification[];

  constructor(storage: Storage) {
    this.#blobs = new Blobs(storage);
    const stored = this.#blobs.get(KEY);
    this.#all = stored ? (deserializeFromStorage(stored) as Modification[]) : [];
  }

  get events(): Extract<Modification, { type: "event" }>[] {
    return this.#all.filter((mock) => mock.type === "event");
  }

  /** Returns why it is refused, if it is. */
  add(mock: Modification): string | undefined {
    if ("step" in mock && this.#of(mock.step).some(({ type }) => type === "result")) {
      return `[WorkflowIntrospector] Trying to ${AFTER_RESULT[mock.type](mock.step.name)}`;
    }
    this.#all.push(mock);
    this.#blobs.put(KEY, serializeForStorage(this.#all));
    return undefined;
  }

  skipsWait(step: Step): boolean {
    const kind = step.kind === "rollback" ? "do" : step.kind;
    const isNamed = (named: StepName): boolean => keyOf(named) === keyOf(step);
    return this.#all.some((mock) => mock.type === "skipWaits" && mock.kind === kind && (mock.steps?.some(isNamed) ?? true));
  }

  /** An error counts before a timeout, and that before a result. */
  find({ step, number }: Pick<Attempt, "step" | "number">): OfStep | undefined {
    let attemptsTaken = 0;
    const applying = this.#of(step).filter((mock) => {
      if (mock.type === "result" || !mock.times) return true;
      return number > (attemptsTaken += mock.times) - mock.times && number <= attemptsTaken;
    });
    return ["error", "timeout", "result"].map((type) => applying.findLast((mock) => mock.type === type)).find(Boolean);
  }

  #of(step: StepName): OfStep[] {
    return this.#all.filter((mock): mock is OfStep => "step" in mock && keyOf(mock.step) === keyOf(step));
  }
}

/** Answers mocked attempts itself, so their callbacks never run. */
export class MockedHost extends HostTarget {
  readonly #mocks: Mocks;

  constructor(session: Session, mocks: Mocks) {
    super(session);
    this.#mocks = mocks;
  }

  override attach(runner: Runner): Promise<void> {
    return super.attach({
      attempt: (attempt) => this.#attempt(runner, attempt),
      delay: (attempt, error) => runner.delay(attempt, error),
      isQuiet: () => runner.isQuiet(),
    });
  }

  override async step(request: StepRequest): Promise<Outcome | undefined> {
    const outcome = await super.step(request);
    // The run has only the values that its own callbacks returned.
    const mock = outcome?.valueOfAttempt && this.#mocks.find({ step: request, number: outcome.valueOfAttempt });
    return mock ? { value: mock.result.value } : outcome;
  }

  async #attempt(runner: Runner, attempt: Attempt): Promise<AttemptResult> {
    const mock = this.#mocks.find(attempt);
    if (mock === undefined) return runner.attempt(attempt);
    // A round trip, as a real attempt takes: endless retries without delay must leave the thread to others.
    await runner.isQuiet();
    if (mock.type === "result") for (const chunk of mock.chunks ?? []) await this.writeChunk(attempt, chunk);
    return mock.result;
  }
}
