// `introspectWorkflowInstance` and `introspectWorkflow`. The other side is workflows/builtin/introspection.ts.
import { builtinObject } from "../../builtin-classes/object.ts";
import type { Bytes } from "../../web/bytes.ts";
import { nameOfWorkflow } from "../../workflows/binding.ts";
import type { Answer } from "../../workflows/builtin/introspection.ts";
import type { Modification } from "../../workflows/builtin/mocks.ts";
import { decode, errorOf } from "../../workflows/values.ts";
import type { Outcome, Report } from "../../workflows/wire.ts";
import { mistypedParameter } from "./errors.ts";
import { stepNamed, type StepSelector, WorkflowModifier } from "./workflow-modifier.ts";

type Modify = (modifier: WorkflowModifier) => unknown;

const STATUSES = ["running", "paused", "errored", "terminated", "complete", "waitingForPause", "waiting", "rollingBack"];
/** No instance can have it, so its object stands for the whole Workflow. */
const NO_ID = "";

function call<Result>(workflow: string, id: string, method: string, ...parameters: unknown[]): Promise<Result> {
  return builtinObject("WorkflowInstance", `${workflow}/${id}`).call(method, ...parameters);
}

async function ask<Value>(workflow: string, id: string, method: string, ...parameters: unknown[]): Promise<Value> {
  const answer = await call<Answer<Value>>(workflow, id, method, ...parameters);
  if ("refusal" in answer) throw new Error(answer.refusal);
  return answer.value;
}

class InstanceIntrospector {
  readonly #workflow: string;
  readonly #id: string;
  #isDisposed = false;

  constructor(workflow: string, id: string) {
    this.#workflow = workflow;
    this.#id = id;
  }

  async modify(modify: Modify): Promise<this> {
    await modify(new WorkflowModifier((modification) => ask(this.#workflow, this.#id, "modify", modification)));
    return this;
  }

  async waitForStepResult(step: StepSelector): Promise<unknown> {
    const outcome = await ask<Outcome | undefined>(this.#workflow, this.#id, "waitForStep", stepNamed("do", step));
    if (outcome === undefined) return "[REDACTED]";
    if (outcome.error) throw new Error("Step failed", { cause: errorOf(outcome.error) });
    return decode(outcome, async (stream, index) => {
      const chunk = await call<Bytes | undefined | "missing">(this.#workflow, this.#id, "readChunk", stream, index);
      if (chunk === "missing") throw new Error("instance.not_found");
      return chunk;
    });
  }

  async waitForStatus(status: string): Promise<void> {
    // Every instance begins so.
    if (status === "queued") return;
    if (!STATUSES.includes(status)) throw new Error(`${status} was not handled because it's not a valid InstanceStatus`);
    await ask(this.#workflow, this.#id, "waitForStatus", status);
  }

  async getOutput(): Promise<unknown> {
    const { outputJson } = await this.#report("output", "complete", "an output");
    return outputJson === undefined ? undefined : JSON.parse(outputJson);
  }

  async getError(): Promise<object> {
    const { name, message } = (await this.#report("error", "errored", "error information")).error!;
    return { name, message };
  }

  readonly dispose = async (): Promise<void> => {
    if (this.#isDisposed) return;
    this.#isDisposed = true;
    await ask(this.#workflow, this.#id, "forget");
  };

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  async #report(subject: string, needed: string, gain: string): Promise<Report> {
    const found = await call<Report | "missing">(this.#workflow, this.#id, "status");
    const report: Report = found === "missing" ? { status: "queued" } : found;
    if (report.status === needed) return report;
    throw new Error(`Cannot retrieve ${subject}: Workflow instance is in status "${report.status}" but must be "${needed}" to have ${gain} available`);
  }
}

class WorkflowIntrospector {
  readonly #workflow: string;
  readonly #instances = new Map<string, InstanceIntrospector>();
  #isDisposed = false;

  constructor(workflow: string) {
    this.#workflow = workflow;
  }

  async modifyAll(modify: Modify): Promise<void> {
    const modifications: Modification[] = [];
    await modify(new WorkflowModifier((modification) => modifications.push(modification)));
    await this.#update(modifications, false);
  }

  get(): Promise<InstanceIntrospector[]> {
    return this.#update([], false);
  }

  readonly dispose = async (): Promise<void> => {
    if (!this.#isDisposed) await Promise.all((await this.#update([], true)).map(({ dispose }) => dispose()));
  };

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  async #update(modifications: readonly Modification[], isOver: boolean): Promise<InstanceIntrospector[]> {
    const workflow = this.#workflow;
    if (this.#isDisposed) throw new Error(`Workflow ${JSON.stringify(workflow)} does not have an active introspection session for this introspector.`);
    this.#isDisposed = isOver;
    for (const id of await ask<string[]>(workflow, NO_ID, "updateWatch", workflow, modifications, isOver)) {
      if (!this.#instances.has(id)) this.#instances.set(id, new InstanceIntrospector(workflow, id));
    }
    return [...this.#instances.values()];
  }
}

function workflowOf(helper: string, binding: unknown): string {
  const name = nameOfWorkflow(binding);
  if (name === undefined) throw mistypedParameter(helper, 1, "Workflow");
  return name;
}

export async function introspectWorkflowInstance(binding: unknown, id: unknown): Promise<object> {
  if (!binding || !id) throw new Error("[WorkflowIntrospector] Workflow binding and instance id are required.");
  return new InstanceIntrospector(workflowOf("introspectWorkflowInstance", binding), `${id as string}`);
}

export async function introspectWorkflow(binding: unknown): Promise<object> {
  if (!binding) throw new Error("[WorkflowIntrospector] Workflow binding is required.");
  const workflow = workflowOf("introspectWorkflow", binding);
  await ask(workflow, NO_ID, "startWatch", workflow);
  return new WorkflowIntrospector(workflow);
}
