// The `process` that Wrangler bundles for dates before 2026-02-19.
import { hrtime } from "unenv/node/internal/process/hrtime";
import { Process } from "unenv/node/internal/process/process";

export function makeProcess(basics: { env: object; nextTick: unknown }): object {
  const source = new Process({ ...basics, hrtime });
  const process: Record<string, unknown> = { ...source };
  for (const name of Object.getOwnPropertyNames(Process.prototype)) process[name] = Reflect.get(source, name);
  Reflect.deleteProperty(process, "constructor");
  return Object.assign(process, basics);
}
