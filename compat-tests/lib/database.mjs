// Real PostgreSQL and MySQL servers, which `scripts/database` runs, and empty databases on them.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import mysql from "mysql2/promise";
import pg from "pg";
import { freePort } from "./ports.mjs";
import { ServerProcess } from "./process.mjs";
import { until } from "./wait.mjs";

export const KINDS = ["postgres", "mysql"];
const SCRIPT = join(import.meta.dirname, "../../scripts/database");
/** The first start may have to install the server. */
const START_TIMEOUT_MS = 300_000;

const CLIENTS = {
  async postgres(url) {
    const client = new pg.Client(url).on("error", () => {});
    await client.connect();
    return { query: async (sql, values) => (await client.query(sql, values)).rows, end: () => client.end() };
  },
  async mysql(url) {
    // The server is the test's own, on loopback, and has no TLS.
    const client = await mysql.createConnection({ uri: url, allowPublicKeyRetrieval: true });
    client.on("error", () => {});
    return { query: async (sql, values) => (await client.query(sql, values))[0], end: () => client.end() };
  },
};

export class Database {
  constructor(server, name) {
    Object.assign(this, { server, kind: server.kind, url: Object.assign(new URL(server.url), { pathname: name }).href });
  }

  /** The URL for a client that goes through a proxy on `port`. */
  urlThrough(port) {
    return Object.assign(new URL(this.url), { port }).href;
  }

  /** The rows of one statement, on a connection of its own. */
  query(sql, values) {
    return this.#connected((client) => client.query(sql, values));
  }

  /** Runs the statements of a dump. */
  load(statements) {
    return this.#connected(async (client) => {
      for (const sql of statements) await client.query(sql);
    });
  }

  async #connected(use) {
    const client = await CLIENTS[this.kind](this.url);
    try {
      return await use(client);
    } finally {
      await client.end();
    }
  }
}

const shared = new Map();

/** It keeps no process from ending, and goes with its data when this one does. */
export class DatabaseServer {
  #databases = 0;

  /** `settings` are the server's own flags, such as `--fsync=off`. */
  static async start(kind, settings = []) {
    const [port, folder] = [await freePort(), mkdtempSync(join(tmpdir(), `solid-workerd-${kind}-`))];
    process.on("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
    const url = execFileSync(SCRIPT, ["url", kind, String(port)], { encoding: "utf8" }).trim();
    return Object.assign(new DatabaseServer(), { kind, settings, port, folder, url }).resume();
  }

  /** This process's one server of that kind. */
  static shared(kind) {
    if (!shared.has(kind)) shared.set(kind, DatabaseServer.start(kind));
    return shared.get(kind);
  }

  /** Starts on the same port and data, and waits until it answers. */
  async resume() {
    this.process = new ServerProcess(SCRIPT, [this.kind, this.folder, String(this.port), ...this.settings]);
    const { child } = this.process;
    for (const handle of [child, child.stdout, child.stderr]) handle.unref();
    let refusal;
    const what = () => `${this.kind} to answer (${refusal}). It printed:\n${this.process.output}`;
    const answers = () => {
      if (this.process.status) throw new Error(`no use waiting for ${what()}`);
      return this.#query("SELECT 1").catch((error) => void (refusal = error));
    };
    await until(answers, { timeoutMs: START_TIMEOUT_MS, what });
    return this;
  }

  /** A clean stop that waits for no client. */
  stop() {
    return this.process.stop(this.kind === "postgres" ? "SIGINT" : "SIGTERM");
  }

  kill() {
    return this.process.stop("SIGKILL");
  }

  async newDatabase() {
    const name = `solid_${++this.#databases}`;
    await this.#query(`CREATE DATABASE ${name}`);
    return new Database(this, name);
  }

  #query(sql) {
    return new Database(this, new URL(this.url).pathname).query(sql);
  }
}
