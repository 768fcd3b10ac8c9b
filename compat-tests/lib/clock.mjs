// Runs a server on another date. Only on Linux.
import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** The environment of a server of `project` for which it is now `time`, an ISO date. Its clock runs on from there. */
export function clockAt(project, time) {
  const library = project.path(`clock-${Date.parse(time)}.so`);
  execFileSync("cc", ["-shared", "-fPIC", "-o", library, join(import.meta.dirname, "clock.c")]);
  return { LD_PRELOAD: library, CLOCK_SHIFT_S: String(Math.round((Date.parse(time) - Date.now()) / 1000)) };
}
