// The `cloudflare:test` module.
import { argumentError } from "./errors.ts";

export { applyD1Migrations } from "./d1-migrations.ts";
export { createExecutionContext, createPagesEventContext, createScheduledController, waitOnExecutionContext } from "./events.ts";
export { createMessageBatch, getQueueResult } from "./message-batch.ts";
export {
  abortAllDurableObjects,
  evictAllDurableObjects,
  evictDurableObject,
  listDurableObjectIds,
  reset,
  runDurableObjectAlarm,
  runInDurableObject,
} from "./objects.ts";
export { env, SELF } from "./worker.ts";
export { introspectWorkflow, introspectWorkflowInstance } from "./workflows.ts";

export function adminSecretsStore(): never {
  throw argumentError("adminSecretsStore", "parameter 1 is not a secrets store binding. solid-workerd does not support Secrets Store.");
}
