// Starts the two servers that are compared, on the same bundle and each with a new state folder on the same disk.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { buildSync } from "esbuild";
import workerd from "workerd";
import { freePort } from "../compat-tests/lib/ports.mjs";
import { ServerProcess } from "../compat-tests/lib/process.mjs";
import { BINARY } from "../compat-tests/lib/project.mjs";

export const WORKER = join(import.meta.dirname, "worker");
export const WRANGLER = join(import.meta.dirname, "node_modules/.bin/wrangler");
const START_TIMEOUT_MS = 60_000;
const CLOCK_TICK_MICROSECONDS = 10_000;

// Nothing is deleted before the end: ext4 is slower to make files for a while after many were deleted.
const SCRATCH = mkdtempSync(join(tmpdir(), "solid-workerd-bench-"));
process.on("exit", () => rmSync(SCRATCH, { recursive: true, force: true, maxRetries: 5 }));

export function newFolder() {
  return mkdtempSync(join(SCRATCH, "run-"));
}

class Server extends ServerProcess {
  /** `command(folder, port)` gives the program and its arguments. */
  static async start(command, { cwd = WORKER } = {}) {
    const [folder, port] = [newFolder(), await freePort()];
    const [program, ...args] = command(folder, port);
    const launched = performance.now();
    const server = Object.assign(new Server(program, args, { cwd }), { folder, port, url: `http://127.0.0.1:${port}` });
    await server.waitForReply("/");
    server.startMs = performance.now() - launched;
    return server;
  }

  async waitForReply(path, accept = () => true) {
    for (const end = Date.now() + START_TIMEOUT_MS; Date.now() < end && !this.status; await sleep(2)) {
      const response = await fetch(this.url + path).catch(() => undefined);
      if (accept(await response?.text()) && response?.ok) return;
    }
    throw new Error(`The server did not answer ${path}:\n${this.output}`);
  }

  cpuMicroseconds() {
    const [user, system] = readFileSync(`/proc/${this.child.pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
    return (Number(user) + Number(system)) * CLOCK_TICK_MICROSECONDS;
  }

  residentKilobytes() {
    return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${this.child.pid}/status`, "utf8"))[1]);
  }
}

/** Runs `dev` or `serve` of either solid-workerd or Wrangler. */
export function startCommand(program, args, options) {
  return Server.start((folder, port) => [program, ...args, "--port", String(port), "--persist-to", folder], options);
}

export function startOurs(args = []) {
  return startCommand(BINARY, ["serve", ...args]);
}

/** Bare `workerd serve`, with objects on the local disk, where it syncs each commit. */
export function startWorkerd() {
  return Server.start((folder, port) => {
    const { compatibility_date: date, durable_objects: objects } = JSON.parse(readFileSync(join(WORKER, "wrangler.jsonc"), "utf8"));
    const classes = objects.bindings.map(({ name }) => name);
    const outfile = join(folder, "index.js");
    buildSync({ entryPoints: [join(WORKER, "index.js")], bundle: true, format: "esm", external: ["cloudflare:*"], outfile });
    mkdirSync(join(folder, "state"));
    writeFileSync(
      join(folder, "config.capnp"),
      `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [
          (name = "main", worker = (
            modules = [(name = "index.js", esModule = embed "index.js")],
            compatibilityDate = "${date}",
            bindings = [${classes.map((name) => `(name = "${name}", durableObjectNamespace = "${name}")`)}],
            durableObjectNamespaces = [${classes.map((name) => `(className = "${name}", uniqueKey = "${name}", enableSql = true)`)}],
            durableObjectStorage = (localDisk = "state"))),
          (name = "state", disk = (path = ${JSON.stringify(join(folder, "state"))}, writable = true)),
          (name = "internet", network = (allow = ["local"])),
        ],
        sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")]);`,
    );
    return [workerd.default, "serve", join(folder, "config.capnp")];
  });
}
