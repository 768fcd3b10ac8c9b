// Tells the driver at once which test is running. Vitest batches its own reports, so a test that never yields has none.
import { tellDriver } from "./driver.ts";

interface Task {
  readonly type: string;
  readonly name: string;
  readonly timeout?: number;
  readonly suite?: Task;
  readonly file?: Task;
}

function fullName({ name, suite, file }: Task): string {
  return suite === undefined || suite === file ? name : `${fullName(suite)} > ${name}`;
}

/** `state` is that of Vitest's worker, whose runner keeps the task that it is in as `current`. */
export function followProgress(state: unknown): unknown {
  let current: Task | undefined;
  const set = (task: Task | undefined): void => {
    current = task;
    if (task === undefined) return;
    const test = task.type === "test" ? fullName(task) : undefined;
    tellDriver({ topic: "progress", file: (task.file ?? task).name, test, timeoutMs: task.timeout });
  };
  return Object.defineProperty(state, "current", { get: () => current, set, enumerable: true, configurable: true });
}
