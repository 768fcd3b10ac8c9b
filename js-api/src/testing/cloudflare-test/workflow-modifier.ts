// The argument of `modify` and `modifyAll`. It turns each call into plain data for the instance's object.
import { raise } from "../../core/conversions.ts";
import type { Bytes } from "../../web/bytes.ts";
import { BytesReader, isLocked, isReadableStream, type ReadableStream } from "../../web/streams/index.ts";
import type { Modification } from "../../workflows/builtin/mocks.ts";
import { failureOfAttempt } from "../../workflows/failures.ts";
import { evenChunks } from "../../workflows/run.ts";
import { encode } from "../../workflows/values.ts";
import type { StepName } from "../../workflows/wire.ts";

export interface StepSelector {
  readonly name: string;
  /** Among the steps of that name, from 1. */
  readonly index?: number;
}

export function stepNamed(kind: StepName["kind"], { name, index }: StepSelector): StepName {
  return { kind, name: `${name}`, count: index || 1 };
}

function bytesOf(value: unknown, what: string): Bytes {
  return encode(value) ?? raise(new TypeError(`[WorkflowIntrospector] ${what} is not serialisable.`));
}

async function chunksOf(stream: ReadableStream): Promise<Bytes[]> {
  if (isLocked(stream)) throw new TypeError("Workflow mockStepResult() received a locked or unreadable ReadableStream.");
  return Array.fromAsync(evenChunks(new BytesReader(stream)));
}

export class WorkflowModifier {
  readonly #apply: (modification: Modification) => unknown;

  constructor(apply: (modification: Modification) => unknown) {
    this.#apply = apply;
  }

  async disableSleeps(steps?: readonly StepSelector[]): Promise<void> {
    await this.#skipWaits("sleep", steps);
  }

  async disableRetryDelays(steps?: readonly StepSelector[]): Promise<void> {
    await this.#skipWaits("do", steps);
  }

  async forceEventTimeout(step: StepSelector): Promise<void> {
    await this.#skipWaits("waitForEvent", [step]);
  }

  async mockStepResult(selector: StepSelector, result: unknown): Promise<void> {
    const step = stepNamed("do", selector);
    if (isReadableStream(result)) await this.#apply({ type: "result", step, result: { isStream: true }, chunks: await chunksOf(result) });
    else await this.#apply({ type: "result", step, result: { value: bytesOf(result, `The result of step '${step.name}'`) } });
  }

  async mockStepError(selector: StepSelector, { name, message }: Error, times?: number): Promise<void> {
    const result = failureOfAttempt(Object.assign(new Error(message), { name }));
    await this.#apply({ type: "error", step: stepNamed("do", selector), result, times });
  }

  async forceStepTimeout(selector: StepSelector, times?: number): Promise<void> {
    const error = { name: "WorkflowTimeoutError", message: "Execution timed out after 0ms" };
    await this.#apply({ type: "timeout", step: stepNamed("do", selector), result: { error }, times });
  }

  async mockEvent({ type, payload }: { readonly type: string; readonly payload: unknown }): Promise<void> {
    await this.#apply({ type: "event", eventType: `${type}`, payload: bytesOf(payload, `The payload of event '${type}'`) });
  }

  #skipWaits(kind: StepName["kind"], steps: readonly StepSelector[] | undefined): unknown {
    return this.#apply({ type: "skipWaits", kind, steps: steps?.map((step) => stepNamed(kind, step)) });
  }
}
