// How an app is started: under `dev`, under `serve` on several threads, or as a cluster in which every object
// is on another node than the Worker that takes the requests.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { until } from "./wait.mjs";

/** Whatever the machine has, so that most calls cross from one thread to another. */
const THREADS = 3;

export const SERVE = ["serve", "--threads", String(THREADS)];

/** The URL of an empty database. Only `--cluster` needs the packages that this loads. */
export async function newStore(kind = "postgres") {
  const { DatabaseServer } = await import("./database.mjs");
  return (await (await DatabaseServer.shared(kind)).newDatabase()).url;
}

/** The processes that run one project, as one. The first takes requests on `port`. */
export class Deployment {
  /** `spawn(args)` gives a `ServerProcess`. `serve` reads the `.dev.vars` in `folder` only when told to. */
  constructor(spawn, folder, { serve, store, port, state }) {
    const secrets = existsSync(join(folder, ".dev.vars")) ? ["--env-file", ".dev.vars"] : [];
    const command = serve || store ? [...SERVE, ...secrets] : ["dev"];
    const start = (port, state, ...more) => spawn([...command, "--port", String(port), "--persist-to", state, ...more]);
    this.processes = store
      ? [start(port, join(state, "worker"), "--store", store, "--no-objects"), start(0, join(state, "objects"), "--store", store)]
      : [start(port, state)];
  }

  /** Waits until each process but the first listens, or one has ended. */
  othersStarted() {
    return until(() => this.hasEnded || this.processes.slice(1).every(({ output }) => output.includes("Ready on")));
  }

  get hasEnded() {
    return this.processes.some(({ status }) => status);
  }

  get output() {
    return this.processes.map(({ output }) => output).join("");
  }

  /** Resolves when all have ended. */
  signal(name) {
    for (const server of this.processes) server.signalGroup(name);
    return Promise.all(this.processes.map(({ closed }) => closed));
  }
}
