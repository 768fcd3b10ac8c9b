// However the driver or the command that started it ends, no host and no temporary file is left.
import { rmSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { HostProcess } from "./host-process.ts";

const ORPHAN_CHECK_MS = 250;
/** Lets Vitest's own listeners restore the terminal. */
const SIGNAL_PAUSE_MS = 20;

export function fail(message: string): never {
  console.error(`error: ${message}`);
  return process.exit(1);
}

export function endCleanly(): void {
  // The command removes this folder, and with it what Vitest would leave after a signal.
  const scratch = (process.env.TMPDIR = dirname(fileURLToPath(import.meta.url)));
  const command = process.ppid;
  const isOrphan = (): boolean => process.ppid !== command;
  process.on("exit", () => {
    HostProcess.killAll();
    if (isOrphan()) rmSync(scratch, { recursive: true, force: true });
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(signal, () => {
      process.exitCode = 128 + constants.signals[signal];
      setTimeout(() => process.exit(), SIGNAL_PAUSE_MS);
    });
  }
  setInterval(() => isOrphan() && process.exit(1), ORPHAN_CHECK_MS).unref();
}
