// What Cloudflare's pool for Vitest 3 and earlier does around each file, suite and test.
// runtime/engine/src/shard/test_storage_stack.rs keeps the storage.
import { declareOps } from "../core/ops.ts";
import { observeWaitUntil } from "../worker/wait-until.ts";
import { waitForAll } from "./cloudflare-test/events.ts";
import { command } from "./cloudflare-test/objects.ts";
import { resetFetchMock } from "./fetch-mock.ts";

const ops = declareOps<{
  op_test_push_storage(context: number): number;
  op_test_pop_storage(context: number): number;
}>();

interface Task {
  readonly name: string;
  readonly concurrent?: boolean;
}

interface Runner {
  importFile(...parameters: unknown[]): unknown;
  onBeforeRunFiles?(...parameters: unknown[]): unknown;
  onAfterRunFiles?(...parameters: unknown[]): unknown;
  onBeforeRunSuite(suite: Task): unknown;
  onAfterRunSuite(suite: Task): unknown;
  onBeforeRunTask(test: Task): unknown;
  onAfterRunTask(test: Task): unknown;
  onBeforeTryTask(test: Task, attempt: unknown): unknown;
  onAfterTryTask(test: Task, attempt: unknown): unknown;
}

export type RunnerClass = new (config: unknown) => Runner;

interface Hooks {
  readonly isolatesStorage: boolean;
  onExecutor(executor: never): void;
  resetModules(): void;
}

function refuseConcurrent({ name }: Task): never {
  const lines = [
    "Concurrent tests are unsupported with isolated storage. Please either:",
    `- Remove \`.concurrent\` from the ${JSON.stringify(name)} test`,
    `- Remove \`.concurrent\` from all \`describe()\` blocks containing the ${JSON.stringify(name)} test`,
    "- Remove `isolatedStorage: true` from your project's Vitest config",
  ];
  throw new Error(lines.join("\n"));
}

export function withWorkersHooks(Base: RunnerClass, { isolatesStorage, onExecutor, resetModules }: Hooks): RunnerClass {
  const background: unknown[] = [];
  observeWaitUntil((promise) => background.push(promise));
  /** The suites and the test whose writes are still to be undone. */
  const open = new Set<Task>();
  let hasExecutor = false;

  async function push(task: Task): Promise<void> {
    if (!isolatesStorage) return;
    await waitForAll(background);
    await command((context) => ops.op_test_push_storage(context)).done;
    open.add(task);
  }

  async function pop(task: Task): Promise<void> {
    if (open.delete(task)) await waitForAll(background).finally(() => command((context) => ops.op_test_pop_storage(context)).done);
  }

  return class extends Base {
    override importFile(...parameters: unknown[]): unknown {
      if (!hasExecutor) onExecutor(Reflect.get(this, "__vitest_executor") as never);
      hasExecutor = true;
      return super.importFile(...parameters);
    }

    override onBeforeRunFiles(...parameters: unknown[]): unknown {
      resetFetchMock();
      return super.onBeforeRunFiles?.(...parameters);
    }

    override async onAfterRunFiles(...parameters: unknown[]): Promise<unknown> {
      resetModules();
      await waitForAll(background);
      return super.onAfterRunFiles?.(...parameters);
    }

    override async onBeforeRunSuite(suite: Task): Promise<unknown> {
      await push(suite);
      return super.onBeforeRunSuite(suite);
    }

    override async onAfterRunSuite(suite: Task): Promise<unknown> {
      await pop(suite);
      return super.onAfterRunSuite(suite);
    }

    override onBeforeRunTask(test: Task): unknown {
      if (isolatesStorage && test.concurrent) refuseConcurrent(test);
      return super.onBeforeRunTask(test);
    }

    override async onBeforeTryTask(test: Task, attempt: unknown): Promise<unknown> {
      // An attempt that throws skips `onAfterTryTask`.
      await pop(test);
      await push(test);
      return super.onBeforeTryTask(test, attempt);
    }

    override async onAfterTryTask(test: Task, attempt: unknown): Promise<unknown> {
      await pop(test);
      return super.onAfterTryTask(test, attempt);
    }

    override async onAfterRunTask(test: Task): Promise<unknown> {
      await pop(test);
      return super.onAfterRunTask(test);
    }
  };
}
