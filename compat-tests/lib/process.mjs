// A server process under test: its output, its exit, and its end, which comes at the latest with this process's own.
import { spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { until } from "./wait.mjs";

const KEPT_OUTPUT_CHARS = 1_000_000;
const running = new Set();

process.on("exit", () => running.forEach((server) => server.signalGroup("SIGKILL")));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));

export class ServerProcess {
  /** Standard output and standard error as they arrived, without colours. */
  output = "";
  /** `{ code, signal }` once the process has ended and all its output is read. */
  status;

  constructor(program, args, { cwd, env } = {}) {
    this.child = spawn(program, args, {
      cwd,
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
      env: { WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false", ...process.env, ...env },
    });
    running.add(this);
    const collect = (text) => (this.output = (this.output + stripVTControlCharacters(text)).slice(-KEPT_OUTPUT_CHARS));
    this.child.stdout.setEncoding("utf8").on("data", collect);
    this.child.stderr.setEncoding("utf8").on("data", collect);
    this.child.on("error", (error) => collect(error.message));
    this.closed = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        running.delete(this);
        resolve((this.status = { code, signal }));
      });
    });
  }

  /** The first match of `pattern` in the output after offset `from`. Fails, showing the output, if none comes. */
  async waitFor(pattern, { from = 0, timeoutMs } = {}) {
    const find = () => pattern.exec(this.output.slice(from));
    await until(() => find() || this.status, { timeoutMs, what: () => `${pattern} in:\n${this.output}` });
    const match = find();
    if (!match) throw new Error(`the process ended without printing ${pattern}:\n${this.output}`);
    return match;
  }

  /** `{ code, signal }`, once the process ends. */
  exited({ timeoutMs } = {}) {
    return until(() => this.status, { timeoutMs, what: () => `the process to end. It printed:\n${this.output}` });
  }

  signal(name) {
    this.child.kill(name);
  }

  signalGroup(name) {
    try {
      if (this.child.pid && !this.status) process.kill(-this.child.pid, name);
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }

  /** Asks for a clean stop and waits for it. */
  stop(signal = "SIGTERM") {
    this.signal(signal);
    return this.exited();
  }

  /** Crashes the process and whatever it started. */
  kill() {
    this.signalGroup("SIGKILL");
    return this.closed;
  }
}
