// The central promise, on the real binary: no acknowledged write is lost, and no turn is half applied.
import assert from "node:assert/strict";
import { readdirSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { SERVE } from "../lib/launch.mjs";
import { config, Project, until } from "../lib/project.mjs";
import { expectedAudit } from "./fixtures/ledger/src/model.js";

const OBJECTS = 24;
const WRITERS_PER_OBJECT = 2;
const ROUNDS = 5;
const MAX_WRITES_PER_WRITER = 2000;
/** No file may pass 8 MiB. With SIGXFSZ ignored, a write past that fails as on a full disk. */
const SMALL_DISK = { through: ["bash", "-c", `trap "" XFSZ; ulimit -f 8192; exec "$@"`, "bash"] };

/** What the clients know of each object, and therefore what it may hold. */
class Witness {
  ledgers = Array.from({ length: OBJECTS }, (_, i) => ({ path: `/ledger-${i}`, acknowledged: new Set(), newest: 0, unanswered: 0 }));
  acknowledged = 0;
  refusals = [];

  /** Writes to every object at once. Each writer ends at its first write that gets no answer, or an error. */
  write(server, writesEach = MAX_WRITES_PER_WRITER) {
    const writers = this.ledgers.flatMap((ledger) => Array(WRITERS_PER_OBJECT).fill(ledger));
    return Promise.all(
      writers.map(async (ledger) => {
        for (let i = 0; i < writesEach && (await this.#writeOnce(server, ledger)); i++);
      }),
    );
  }

  async #writeOnce(server, ledger) {
    ledger.unanswered++;
    const read = async (response) => ({ ok: response.ok, body: await response.text() });
    const reply = await server.fetch(ledger.path, { method: "POST" }).then(read).catch(() => undefined);
    if (reply && !reply.ok) this.refusals.push(reply.body);
    if (!reply?.ok) return false;

    const turn = Number(reply.body);
    assert.ok(!ledger.acknowledged.has(turn), `${ledger.path} lost turn ${turn}, and took it again`);
    ledger.acknowledged.add(turn);
    ledger.newest = Math.max(ledger.newest, turn);
    ledger.unanswered--;
    this.acknowledged++;
    return true;
  }

  async audit(server) {
    for (const ledger of this.ledgers) {
      const audit = await server.json(ledger.path);
      const facts = `${ledger.path} has ${audit.turns} turns; ${ledger.newest} were acknowledged`;
      assert.ok(audit.turns >= ledger.newest, facts);
      assert.ok(audit.turns <= ledger.newest + ledger.unanswered, `${facts}, and ${ledger.unanswered} not answered`);
      assert.deepEqual(audit, expectedAudit(audit.turns));
      // What was read is as binding as what was acknowledged.
      Object.assign(ledger, { newest: audit.turns, unanswered: 0 });
    }
  }
}

const ledgerProject = (t) => Project.copyOf(t, join(import.meta.dirname, "fixtures/ledger"));

/** Kills `server` the moment that a file in `folder` changes, unless it ends first. */
async function killOnChange(server, folder) {
  const watcher = watch(folder, () => server.signal("SIGKILL"));
  try {
    return await server.exited({ timeoutMs: 120_000 });
  } finally {
    watcher.close();
  }
}

async function crashRepeatedly(t, command) {
  const project = ledgerProject(t);
  const start = () => project.spawn([...command, "--port", "0"]);
  const witness = new Witness();
  const state = project.path(".solid-workerd");
  let kills = 0;

  // A clean stop makes the folder of object files, to which only checkpoints write.
  let server = await start().ready();
  await witness.write(server, 1);
  await server.stop();
  const anObject = readdirSync(state, { recursive: true }).find((path) => /[0-9a-f]{64}\.sqlite$/.test(path));
  const objectFolder = join(state, anObject, "..");

  /** Restarts, then writes until `crash` has ended the server. */
  async function crashUnderLoad(crash, { audit = true } = {}) {
    server = await start().ready();
    if (audit) await witness.audit(server);
    const before = witness.acknowledged;
    const written = (writes) => until(() => witness.acknowledged >= before + writes || server.status);
    const [status] = await Promise.all([crash(written), witness.write(server)]);
    assert.deepEqual(witness.refusals, []);
    assert.ok(status.signal === "SIGKILL" || status.code === 0, `it ended by itself:\n${server.output}`);
    if (status.signal) kills++;
  }

  for (let round = 0; round < ROUNDS; round++) {
    await crashUnderLoad((written) => written(10 + round * 45).then(() => server.kill()));
    await crashUnderLoad((written) => written(1 + round * 7).then(() => server.kill()), { audit: false });

    // During recovery: as it opens the state folder, then as it replays the journal, if any is left.
    for (const folder of [state, objectFolder]) {
      const recovering = start();
      const killed = killOnChange(recovering, folder);
      await recovering.ready().then(() => sleep(200).then(() => recovering.kill()), () => {});
      assert.equal((await killed).signal, "SIGKILL", recovering.output);
      kills++;
    }

    // During a checkpoint: in the background under load, then the last one of a clean stop.
    await crashUnderLoad(() => killOnChange(server, objectFolder));
    await crashUnderLoad(async (written) => {
      await written(60);
      const killed = killOnChange(server, objectFolder);
      server.signal("SIGTERM");
      return killed;
    });
  }

  await witness.audit(await start().ready());
  t.diagnostic(`${kills} kills, ${witness.acknowledged} acknowledged writes`);
  assert.ok(kills >= 20);
}

for (const command of [["dev"], SERVE]) {
  test(`SIGKILL loses no acknowledged write and tears no turn, under ${command[0]}`, (t) => crashRepeatedly(t, command));
}

test("a full disk gives callers errors, never false successes, and loses nothing", async (t) => {
  const project = ledgerProject(t);
  const witness = new Witness();
  let server = await project.dev();
  await witness.write(server, 1);
  await server.stop();

  server = await project.dev([], SMALL_DISK);
  await witness.write(server);
  assert.equal(witness.refusals.length, OBJECTS * WRITERS_PER_OBJECT, server.output);
  assert.ok(witness.acknowledged > witness.refusals.length, "no write succeeded before the disk filled");
  await server.kill();

  server = await project.dev();
  await witness.audit(server);
  witness.refusals = [];
  await witness.write(server, 2);
  assert.deepEqual(witness.refusals, []);
  await witness.audit(server);
});

/** Each request commits 100 KB to a new object, which is little enough to be kept in the store's own file. */
const FILLER = `
export class Filler {
  constructor(ctx) { this.ctx = ctx; }
  fetch() {
    this.ctx.storage.sql.exec("CREATE TABLE t (x); INSERT INTO t VALUES (randomblob(100000))");
    return new Response();
  }
}
export default { fetch: (request, env) => env.Filler.get(env.Filler.newUniqueId()).fetch(request) };`;

for (const command of ["dev", "serve"]) {
  test(`${command} exits with an error once its store can be neither written nor read`, async (t) => {
    const project = new Project(t, { "wrangler.json": config(["Filler"]), "src/index.ts": FILLER });
    const server = await project[command]([], SMALL_DISK);
    // This pushes the store's first pages out of SQLite's cache, so they are read again when a commit fails.
    for (let i = 0; i < 50; i++) await server.text();
    for (const name of ["store.sqlite-wal", "store.sqlite"]) {
      writeFileSync(project.path(".solid-workerd", name), Buffer.alloc(8 << 20, 0xff), { flag: "r+" });
    }
    await until(() => server.text().then(() => false, () => true));
    assert.deepEqual(await server.exited(), { code: 1, signal: null });
    assert.match(server.output, /Stopping, because the state folder/);
  });
}
