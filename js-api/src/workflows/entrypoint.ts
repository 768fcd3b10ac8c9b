// `WorkflowEntrypoint`, and the event in which a Worker runs one.
import { constructorParameterError, defineInterface, isObject } from "../core/conversions.ts";
import { logUncaught } from "../core/log.ts";
import { env } from "../worker/bindings.ts";
import { defineWorkerEvent } from "../worker/events.ts";
import { ExecutionContext } from "../worker/execution-context.ts";
import { exportNamed, settings } from "../worker/settings.ts";
import type { StartFault } from "../worker/start-faults.ts";
import { durationMs } from "./duration.ts";
import { failureOfRun } from "./failures.ts";
import { Run } from "./run.ts";
import { fatalError } from "./step-options.ts";
import { decode, encode, toJson } from "./values.ts";
import { type Host, MAX_VALUE_BYTES, RUN_EVENT, type RunResult, type Start } from "./wire.ts";

export class WorkflowEntrypoint {
  declare ctx: unknown;
  declare env: unknown;

  constructor(ctx: unknown, bindings: unknown) {
    if (!(ctx instanceof ExecutionContext)) throw constructorParameterError("WorkflowEntrypoint", 1, "ExecutionContext");
    if (!isObject(bindings)) throw constructorParameterError("WorkflowEntrypoint", 2, "Object");
    this.ctx = ctx;
    this.env = bindings;
  }
}
defineInterface(WorkflowEntrypoint, "WorkflowEntrypoint");

type WorkflowClass = new (ctx: ExecutionContext, env: object) => { run(event: object, step: object): unknown };

export function isWorkflowClass(exported: unknown): exported is WorkflowClass {
  return typeof exported === "function" && exported.prototype instanceof WorkflowEntrypoint;
}

/** Why the Worker cannot run the Workflows that it declares as its own. */
export function workflowFaults(): StartFault[] {
  const faults: StartFault[] = [];
  if (settings.isBuiltin) return faults;
  for (const { name, class: className, worker, successRetention, errorRetention } of settings.triggers.workflows) {
    if (worker !== settings.name) continue;
    if (!isWorkflowClass(exportNamed(className))) {
      const fault = exportNamed(className) === undefined ? "is not exported in your entrypoint file" : "does not extend WorkflowEntrypoint";
      const message = `Your Worker depends on the class "${className}" of the Workflow "${name}", which ${fault}.`;
      faults.push({ subject: className, message, remedy: `Export a class ${className} that extends WorkflowEntrypoint.` });
    }
    const wrong = [successRetention, errorRetention].find((retention) => retention !== null && !(durationMs(retention) > 0));
    if (wrong !== undefined) {
      const message = `The default_retention of the Workflow "${name}" has "${wrong}", which is no duration such as "3 days".`;
      faults.push({ subject: `${wrong}`, message, remedy: "Write a number and a unit, or a number of milliseconds." });
    }
  }
  return faults;
}

async function resultOf(type: WorkflowClass, ctx: ExecutionContext, start: Start, step: object): Promise<RunResult> {
  const { workflow: workflowName, id: instanceId, params, createdMs, schedule } = start;
  try {
    const event = { timestamp: new Date(createdMs), payload: decode({ value: params }), instanceId, workflowName, ...(schedule && { schedule }) };
    const output = encode(await new type(ctx, env).run(event, step));
    if (output === undefined) throw fatalError("The Workflow returned a value which is not serialisable");
    const outputJson = toJson(decode({ value: output }));
    if (Math.max(output.length, encode(outputJson)!.length) <= MAX_VALUE_BYTES) return { output, outputJson };
    throw fatalError(`The Workflow's output is too large. Maximum allowed size is ${MAX_VALUE_BYTES} bytes.`);
  } catch (error) {
    logUncaught(error, `Uncaught in the instance "${instanceId}" of the Workflow "${workflowName}":`);
    return failureOfRun(error);
  }
}

/** False if this code has no such class. The request ends with the run, and takes what the run still awaits with it. */
defineWorkerEvent(RUN_EVENT, async (ctx, start: Start, host: Host): Promise<boolean> => {
  const type = exportNamed(start.className);
  if (!isWorkflowClass(type)) return false;
  const run = new Run(host, start);
  void resultOf(type, ctx, start, run.step).then((result) => run.finish(result));
  await run.over;
  return true;
});
