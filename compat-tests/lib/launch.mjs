// How the suites start a project: under `dev`, or under `serve` on several threads.
import { existsSync } from "node:fs";
import { join } from "node:path";

/** Whatever the machine has, so that most calls cross from one thread to another. */
const THREADS = 3;

export const SERVE = ["serve", "--threads", String(THREADS)];

/** The command and its flags for the project in `folder`. `serve` reads `.dev.vars` only when told to. */
export function launchArguments(folder, { serve, port, state }) {
  const secrets = existsSync(join(folder, ".dev.vars")) ? ["--env-file", ".dev.vars"] : [];
  return [...(serve ? [...SERVE, ...secrets] : ["dev"]), "--port", String(port), "--persist-to", state];
}
