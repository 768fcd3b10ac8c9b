// Forced crashes and failed commits. runtime/engine/src/shard/test_faults.rs has the scheduler's part.
import { declareOps } from "../../core/ops.ts";
import { command, routeOfStub } from "../cloudflare-test/objects.ts";

const ops = declareOps<{
  op_test_crash(context: number, namespace: number, id: string): number;
  op_test_fault_next_commit(context: number, namespace: number, id: string, crashesAfter: boolean): number;
}>();

function addressOf(helper: string, stub: unknown): [namespace: number, id: string] {
  const [namespace, id] = routeOfStub(helper, stub).address as readonly [number, string, unknown];
  return [namespace, id];
}

export async function crash(stub: unknown): Promise<void> {
  await command((context) => ops.op_test_crash(context, ...addressOf("crash", stub))).done;
}

export async function failNextCommit(stub: unknown): Promise<void> {
  await command((context) => ops.op_test_fault_next_commit(context, ...addressOf("failNextCommit", stub), false)).done;
}

export async function crashAfterNextCommit(stub: unknown): Promise<void> {
  await command((context) => ops.op_test_fault_next_commit(context, ...addressOf("crashAfterNextCommit", stub), true)).done;
}
