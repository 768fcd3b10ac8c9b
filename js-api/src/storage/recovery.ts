// Point-in-time recovery: bookmarks, and restoring to one. runtime/engine/src/shard/restore gives them their meaning.
import { fromFailure } from "../core/failure.ts";
import { declareOps } from "../core/ops.ts";
import { Port } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { Arguments } from "./arguments.ts";
import { durable, type StorageHandle } from "./handle.ts";

const ops = declareOps<{
  op_bookmark_count(storage: number): void;
  op_bookmark_now(storage: number): number;
  op_bookmark_for_time(storage: number, timeMs: number): number;
  op_restore_check(storage: number, bookmark: string): number;
  op_restore_request(storage: number, bookmark: string, undo: string): string;
}>();

const NAME = "DurableObjectStorage";
const NOT_IMPLEMENTED = "This Durable Object's storage back-end does not implement point-in-time recovery.";

/** `ask` calls an op that answers on a port with a bookmark. */
function answerTo(handle: StorageHandle, ask: (storage: number) => number): Promise<string> {
  return new Promise((resolve, reject) => {
    const port = new Port(handle.context, ask(handle.use()));
    port.expect((reply) => (reply.kind === Kind.Return ? resolve(reply.head) : reject(fromFailure(reply))));
  });
}

function assertRecoverable(handle: StorageHandle): void {
  if (!handle.options.sqlite) throw new Error(NOT_IMPLEMENTED);
}

export async function currentBookmark(handle: StorageHandle): Promise<string> {
  ops.op_bookmark_count(handle.use());
  await durable(handle);
  return await answerTo(handle, (storage) => ops.op_bookmark_now(storage));
}

export async function bookmarkForTime(handle: StorageHandle, values: unknown[]): Promise<string> {
  const timeMs = new Arguments(NAME, "getBookmarkForTime", values).timeMs(1);
  assertRecoverable(handle);
  await durable(handle);
  return await answerTo(handle, (storage) => ops.op_bookmark_for_time(storage, timeMs));
}

async function requestRestore(handle: StorageHandle, bookmark: string): Promise<string> {
  assertRecoverable(handle);
  const offered = await answerTo(handle, (storage) => ops.op_restore_check(storage, bookmark));
  const undo = ops.op_restore_request(handle.use(), bookmark, offered);
  await durable(handle);
  return undo;
}

export async function restoreBookmark(handle: StorageHandle, values: unknown[]): Promise<string> {
  return await requestRestore(handle, new Arguments(NAME, "onNextSessionRestoreBookmark", values).string(1));
}

/** The experimental form, which can also take a snapshot. */
export async function restoreTarget(handle: StorageHandle, values: unknown[]): Promise<string> {
  const given = new Arguments(NAME, "onNextSessionRestore", values);
  const bookmark = given.string(1, "DurableObjectSnapshot or string");
  if (given.options(2, "RestoreOptions").kvData !== undefined) throw new Error("solid-workerd does not support the kvData option of onNextSessionRestore().");
  return await requestRestore(handle, bookmark);
}

export async function refuseSnapshot(): Promise<never> {
  throw new Error("solid-workerd does not support storage.snapshot(). To restore the same object, use getCurrentBookmark().");
}
