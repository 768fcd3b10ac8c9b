// Black-box tests: a Wrangler project in a temporary folder, and the real binary running in it.
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { SERVE } from "./launch.mjs";
import { ServerProcess } from "./process.mjs";

export { until } from "./wait.mjs";

export const BINARY = resolve(
  process.env.SOLID_WORKERD ?? join(import.meta.dirname, "../../target/release/solid-workerd"),
);

/** A configuration whose `classes` are SQLite-backed objects, each bound under its own name. */
export function config(classes = [], overrides = {}) {
  return {
    name: "test",
    main: "src/index.ts",
    compatibility_date: "2026-10-01",
    durable_objects: { bindings: classes.map((name) => ({ name, class_name: name })) },
    migrations: classes.length ? [{ tag: "v1", new_sqlite_classes: classes }] : [],
    ...overrides,
  };
}

export class Server extends ServerProcess {
  /** Waits until the server listens, and sets `url`. */
  async ready() {
    [, this.url] = await this.waitFor(/Ready on (https?:\/\/[^\s"]+)["\n]/);
    return this;
  }

  fetch(path = "/", init = {}) {
    return fetch(this.url + path, { signal: AbortSignal.timeout(60_000), ...init });
  }

  /** The body of a reply, which must be a success. */
  async text(path, init) {
    const response = await this.fetch(path, init);
    const body = await response.text();
    if (!response.ok) throw new Error(`HTTP ${response.status}: ${body}\nThe server printed:\n${this.output}`);
    return body;
  }

  async json(path, init) {
    return JSON.parse(await this.text(path, init));
  }
}

export class Project {
  #servers = [];

  /** Writes `files` to a new folder. The folder and its servers go when the test `t` ends. */
  constructor(t, files = {}) {
    this.folder = realpathSync(mkdtempSync(join(tmpdir(), "solid-workerd-test-")));
    t.after(async () => {
      await Promise.all(this.#servers.map((server) => server.kill()));
      rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    });
    this.write(files);
  }

  /** A copy of an existing project, less any state. */
  static copyOf(t, folder) {
    const project = new Project(t);
    cpSync(folder, project.folder, { recursive: true, filter: (path) => basename(path) !== ".solid-workerd" });
    return project;
  }

  path(...names) {
    return join(this.folder, ...names);
  }

  /** Takes an object of relative path -> text, bytes, or a value to write as JSON. */
  write(files) {
    for (const [name, content] of Object.entries(files)) {
      const isRaw = typeof content === "string" || ArrayBuffer.isView(content);
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), isRaw ? content : JSON.stringify(content, null, 2));
    }
  }

  /** Starts the binary with exactly `args`. `through` is a command that runs it, such as `["nice"]`. */
  spawn(args, { cwd = ".", env, through = [] } = {}) {
    const [program, ...rest] = [...through, BINARY, ...args];
    const server = new Server(program, rest, { cwd: this.path(cwd), env });
    this.#servers.push(server);
    return server;
  }

  /** Starts `dev` on a free port and waits until it listens. */
  dev(args = [], options) {
    return this.spawn(["dev", "--port", "0", ...args], options).ready();
  }

  /** The same for `serve`, on several threads. */
  serve(args = [], options) {
    return this.spawn([...SERVE, "--port", "0", ...args], options).ready();
  }

  /** Runs the binary to its end: `{ code, signal, output }`. */
  async run(args, options) {
    const server = this.spawn(args, options);
    return { ...(await server.exited()), output: server.output };
  }
}
