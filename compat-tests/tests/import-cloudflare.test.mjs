// `import cloudflare`, against a mock of the API.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ACCOUNT, failure, md5, success } from "../lib/cloudflare-api.mjs";
import { D1_ID, Deployed, idOf } from "../lib/cloudflare-import.mjs";
import { objectFiles } from "../lib/object-export.mjs";
import { config, Project, until } from "../lib/project.mjs";

const FAR_SECONDS = 4_000_000_000;
const NOW = { "retry-after": "0" };
const DUMP = `PRAGMA defer_foreign_keys=TRUE;
CREATE TABLE items (id INTEGER PRIMARY KEY AUTOINCREMENT, owner REFERENCES owners(id), note TEXT);
INSERT INTO "items" ("id","owner","note") VALUES(7,1,replace('a;\\nb','\\n',char(10)));
CREATE TABLE owners (id INTEGER PRIMARY KEY, photo BLOB);
INSERT INTO "owners" ("id","photo") VALUES(1,X'${"ab".repeat(200_000)}');
DELETE FROM sqlite_sequence;
INSERT INTO "sqlite_sequence" ("name","seq") VALUES('items',9);
CREATE INDEX by_owner ON items(owner) WHERE id > 100;
`;

const hex = (value) => Buffer.from(value).toString("hex");
const namesOf = (count) => Array.from({ length: count }, (_, place) => `room ${place}`);
const filesUnder = (folder) => readdirSync(folder, { recursive: true, withFileTypes: true }).filter((it) => it.isFile()).map((it) => join(it.parentPath, it.name));

test("objects, KV, D1 and R2 arrive whole through paged lists, and the token stays with the API", async (t) => {
  const deployed = await Deployed.start(t, { stores: true, overrides: { account_id: ACCOUNT } });
  const { api, project, kv, files } = deployed;
  const names = namesOf(7);
  names.forEach((name) => deployed.setRoom(name, { name, list: [1, { deep: true }] }, { alarmMs: FAR_SECONDS * 1000 }));
  deployed.rooms.set(idOf("never wrote"), {}).set(idOf("just deleted"), { listed: true });
  api.inject(idOf(names[0]), (reply) => ({ status: 302, headers: { location: api.sign(reply) } }));
  kv.set("a/b?c=%41 #é\\", { value: Buffer.from([0xff, 0, 0xc3]), metadata: { z: 1, a: [null] }, expiration: FAR_SECONDS });
  kv.set("empty", { value: "" }).set("json", { value: '{ "a":  1.0 }', metadata: "text" }).set("replacement", { value: "\ufffd" });
  for (let i = 0; i < 120; i++) kv.set(`text ${String(i).padStart(3, "0")}`, { value: "é".repeat(i), expiration: FAR_SECONDS + i });
  Object.assign(api, { maxBulkBytes: 5000 }).d1.set(D1_ID, { sql: DUMP });
  const http_metadata = { contentType: "image/png", cacheExpiry: "2030-01-01T00:00:00.000Z" };
  files.set("big", { body: randomBytes(1_500_000), etag: `${md5("parts")}-2` });
  files.set("dir//a b?%2.png", { body: "png", http_metadata, custom_metadata: { by: "é" } }).set("dir/", { body: "" }).set("last", { body: "z" });

  const report = await deployed.report(["--kv-in-bulk"], { env: { CLOUDFLARE_ACCOUNT_ID: "" } });
  assert.deepEqual(report.counts, { Class: { new: 7 }, KV: { new: 124 }, D1: { new: 1 }, R2: { new: 4 } });
  assert.match(report.notes.join("\n"), /no longer store anything: 1[^]*lags by minutes[^]*names are not known/);
  assert.deepEqual(api.requestsTo(idOf("never wrote")), []);
  assert.equal(api.requestsTo("/values/").length, 2);
  assert.deepEqual(api.signedRequests.map((it) => it.authorization), [undefined, undefined]);
  assert.deepEqual(filesUnder(project.folder).filter((path) => readFileSync(path).includes(api.token)), []);

  await deployed.serve(async (ask) => {
    for (const name of names) assert.deepEqual(await ask("byId", idOf(name)), { values: { name, list: [1, { deep: true }] }, alarm: FAR_SECONDS * 1000 });
    assert.deepEqual(await ask("byId", idOf("never wrote")), { values: {}, alarm: null });
    await assert.rejects(ask("byName", names[0]), /may belong to an imported object/);
    const byName = (a, b) => (a.name < b.name ? -1 : 1);
    assert.deepEqual(await ask("kv"), [...kv].map(([name, { value, ...rest }]) => ({ name, ...rest, hex: hex(value) })).sort(byName));
    assert.deepEqual(await ask("sql", "SELECT note, length(photo), seq FROM items, owners, sqlite_sequence"), [["a;\nb", 200_000, 9]]);
    const objects = await ask("r2");
    assert.deepEqual(new Map(objects.map((it) => [it.key, md5(it.hex)])), new Map([...files].map(([key, { body }]) => [key, md5(hex(body))])));
    const described = { etag: md5("png"), uploaded: "2026-01-15T10:30:00.250Z", httpMetadata: http_metadata, customMetadata: { by: "é" } };
    assert.deepEqual(objects[2], { key: "dir//a b?%2.png", ...described, hex: hex("png") });
  });
});

test("a second run catches up, and only --force replaces what was written here", async (t) => {
  const deployed = await Deployed.start(t, { stores: true });
  const { api, rooms, kv, files } = deployed;
  for (const name of ["same", "changed", "deleted", "unlisted"]) {
    deployed.setRoom(name);
    kv.set(name, { value: name });
    files.set(name, { body: name });
  }
  const dry = await deployed.report(["--dry-run"]);
  assert.deepEqual(dry.counts, { Class: { new: 4 }, KV: { new: 4 }, R2: { new: 4 } });
  assert.deepEqual([existsSync(deployed.project.path(".solid-workerd")), api.requestsTo("/d1/")], [false, []]);
  await deployed.run();

  for (const name of ["changed", "added"]) {
    deployed.setRoom(name, { version: 2 });
    kv.set(name, { value: "2" });
    files.set(name, { body: "2" });
  }
  [rooms.delete(idOf("deleted")), kv.delete("deleted"), files.delete("deleted")].forEach((was) => assert.ok(was));
  rooms.get(idOf("unlisted")).listed = false;
  api.d1.set(D1_ID, { sql: DUMP });
  api.requests.length = 0;
  const changes = { new: 1, replaced: 1, unchanged: 2, removed: 1 };
  assert.deepEqual((await deployed.report(["--dry-run"])).counts, { Class: changes, KV: changes, R2: changes });
  assert.deepEqual((await deployed.report()).counts, { Class: changes, KV: changes, R2: changes, D1: { replaced: 1 } });
  assert.deepEqual(api.requestsTo("/objects/same"), []);
  await deployed.serve(async (ask) => {
    const values = async (name) => (await ask("byId", idOf(name))).values;
    assert.deepEqual([await values("changed"), await values("deleted"), await values("unlisted")], [{ version: 2 }, {}, { name: "unlisted" }]);
    assert.deepEqual((await ask("kv")).map((it) => it.name), ["added", "changed", "same", "unlisted"]);
    assert.deepEqual((await ask("r2")).map((it) => it.key), ["added", "changed", "same", "unlisted"]);
    await ask("write", idOf("same"));
  });

  assert.deepEqual((await deployed.report(["--only", "Room"], { code: 1 })).counts, { Class: { unchanged: 3, kept: 1 } });
  assert.deepEqual((await deployed.report(["--id", idOf("same"), "--force"])).counts, { Class: { replaced: 1 } });
  assert.match(await deployed.run(["--only", "Rooms"], { code: 1 }), /no class or store "Rooms". It has: Room, /);
});

test("a run that was killed is continued, and --restart reads everything anew", async (t) => {
  const deployed = await Deployed.start(t, { stores: true });
  const { api, kv } = deployed;
  const ids = namesOf(6).map((name) => deployed.setRoom(name));
  kv.set("a", { value: "1" }).set("b", { value: "2" });
  const killAt = async (part) => {
    api.inject(part, () => new Promise(() => {}), 1);
    api.requests.length = 0;
    const command = deployed.spawn();
    await until(() => api.requestsTo(part).length);
    await command.kill();
    api.requests.length = 0;
  };
  await killAt("/d1/");
  const resumed = await deployed.report();
  assert.deepEqual([resumed.counts, api.requestsTo("/export?"), api.requestsTo("/values/")], [{ D1: { new: 1 } }, [], []]);
  assert.match(resumed.notes.join("\n"), /continued one that began at 20.*\(8\).*run the command again/);

  await killAt("/d1/");
  deployed.setRoom("room 0", { version: 2 });
  assert.deepEqual((await deployed.report(["--restart"])).counts.Class, { replaced: 1, unchanged: 5 });
  await deployed.serve(async (ask) => assert.deepEqual((await ask("byId", ids[5])).values, { name: "room 5" }));
});

test("429, 503, a cut download and an incomplete export are tried again, after the wait that was asked for", async (t) => {
  const deployed = await Deployed.start(t, { stores: true });
  const { api } = deployed;
  const [limited, busy, cut, incomplete] = namesOf(4).map((name) => deployed.setRoom(name));
  deployed.kv.set("a", { value: "1" }).set("b", { value: "2" });
  deployed.files.set("file", { body: "whole" });
  api.inject(limited, () => failure(429, 971, "Please wait and consider throttling your request speed", { "retry-after": "1" }), 1);
  api.inject(busy, () => failure(503, 10026, "Too many exports at once", NOW), 3);
  api.inject(cut, (reply) => ({ ...reply, cutAt: 100 }), 1);
  const whole = deployed.rooms.get(incomplete).entries;
  deployed.rooms.get(incomplete).entries = { ...objectFiles({}), "INCOMPLETE.txt": "stale" };
  api.inject(incomplete, (reply) => Object.assign(deployed.rooms.get(incomplete), { entries: whole }) && reply, 1);
  api.inject("/keys", (reply) => ({ ...reply, headers: { ratelimit: '"burst";r=90;t=500, "default";r=0;t=1' } }), 1);
  api.inject("/bulk/get", () => ({ status: 502, headers: NOW, body: "<html>" }), 1);
  api.inject("/download", (reply) => ({ ...reply, cutAt: 5 }), 1);
  api.inject("/objects/file", (reply) => ({ ...reply, body: "wrong" }), 1);

  assert.deepEqual((await deployed.report(["--kv-in-bulk"])).counts, { Class: { new: 4 }, KV: { new: 2 }, D1: { new: 1 }, R2: { new: 1 } });
  assert.deepEqual([limited, busy, cut, incomplete].map((id) => api.requestsTo(id).length), [2, 4, 2, 2]);
  const gapMs = (first, second) => second.atMs - first.atMs;
  assert.ok(gapMs(...api.requestsTo(limited)) >= 1000);
  assert.ok(gapMs(api.requestsTo("/keys")[0], api.requestsTo("/r2/")[0]) >= 1000);
  await deployed.serve(async (ask) => assert.deepEqual((await ask("byId", incomplete)).values, { name: "room 3" }));
});

test("past its first burst, an import keeps to --rate-limit and shows the time left", async (t) => {
  const deployed = await Deployed.start(t);
  deployed.api.pageSize = 100;
  namesOf(3).forEach((name) => deployed.setRoom(name));
  // A burst of 5, then one in five seconds.
  const command = deployed.spawn(["--rate-limit", "65"]);
  await command.waitFor(/66%, about \d+ s left/);
  await command.kill();
  const { requests } = deployed.api;
  assert.ok(requests.length === 5 || requests[5].atMs - requests[0].atMs > 4000);
});

test("what cannot be had is listed, fails the run, and leaves the earlier copy", async (t) => {
  const deployed = await Deployed.start(t, { stores: true });
  const { api, rooms, kv, files } = deployed;
  const [busy, cut, incomplete, proxied, unrouted, fine] = namesOf(6).map((name) => deployed.setRoom(name));
  kv.set("binary", { value: Buffer.from([0xff]) }).set("text", { value: "1" });
  files.set("file", { body: "1" });
  api.d1.set(D1_ID, { sql: DUMP });
  await deployed.run();

  api.inject(busy, () => failure(503, 10026, `Busy, ${api.token}`, NOW));
  api.inject(cut, (reply) => ({ ...reply, body: reply.body.subarray(0, -30) }));
  rooms.get(incomplete).entries = { ...objectFiles({}), "INCOMPLETE.txt": "Could not read all history" };
  api.inject(proxied, () => ({ status: 404, body: "<html>" }));
  api.inject(unrouted, () => failure(404, 7003, "No route for the URI."));
  deployed.setRoom("room 5", { version: 2 });
  api.inject("/values/binary", () => failure(500, 10001, "service temporarily unavailable", NOW));
  files.set("file", { body: "2", ssec: true }).set("a/../b", { body: "" });
  api.d1.set(D1_ID, { sql: DUMP.slice(0, -3) });
  const { counts, failed } = await deployed.report(["--retries", "1"], { code: 1 });
  assert.deepEqual(counts, { Class: { replaced: 1, failed: 5 }, KV: { unchanged: 1, failed: 1 }, D1: { failed: 1 }, R2: { failed: 2 } });
  const causes = [`${busy}: .*503.*try 2 of 2`, `${cut}: the zip is cut short`, `${incomplete}: .*INCOMPLETE.txt: Could not read`, `${proxied}: .*404`];
  for (const cause of [...causes, `${unrouted}: .*No route`, '"binary": .*500', "export ends early", '"file": it is encrypted', "a URL cannot name it"]) {
    assert.match(failed.join("\n"), new RegExp(cause));
  }

  api.heal();
  api.inject("/export?", () => failure(404, 10026, "Not found"));
  assert.match(await deployed.run(["--only", "Room"], { code: 1 }), /lists objects with data, but exports none/);

  api.heal();
  api.inject("/keys", () => success([], { cursor: `+&${btoa("{}")}` }));
  api.inject("/r2/", () => success([], { is_truncated: true }));
  api.inject("/objects?", () => failure(500, 10013, "Unknown error", NOW));
  api.d1.set(D1_ID, { error: "D1 Export error: cannot export databases with Virtual Tables (fts5)" });
  assert.match(await deployed.run([], { code: 1 }), /Room: all of it: .*500[^]*does not end[^]*gave no cursor[^]*Virtual Tables.*--table/);
  await deployed.serve(async (ask) => {
    const values = [busy, cut, incomplete, proxied, unrouted, fine].map(async (id) => (await ask("byId", id)).values);
    assert.deepEqual(await Promise.all(values), [...namesOf(5).map((name) => ({ name })), { version: 2 }]);
    assert.deepEqual([(await ask("kv")).length, (await ask("r2")).length, await ask("sql", "SELECT id FROM items")], [2, 1, [[7]]]);
  });
});

test("a bad token, a missing permission and a wrong setting are each named", async (t) => {
  const deployed = await Deployed.start(t, { stores: true });
  const { api } = deployed;
  const fails = (env, args = []) => deployed.run(args, { code: 1, env });
  assert.match(await fails({ CLOUDFLARE_API_TOKEN: "" }), /Set CLOUDFLARE_API_TOKEN/);
  assert.match(await fails({ CLOUDFLARE_ACCOUNT_ID: "" }), /Set CLOUDFLARE_ACCOUNT_ID/);
  assert.match(await fails({ CLOUDFLARE_ACCOUNT_ID: api.token }), /The account id is not one/);
  assert.match(await fails({ CLOUDFLARE_API_BASE_URL: api.origin.replace("http:", "ftp:") }), /must be an https:/);
  assert.deepEqual(api.requests, []);
  const refusal = await fails({ CLOUDFLARE_API_TOKEN: "wrong-token" });
  assert.match(refusal, /401.*CLOUDFLARE_API_TOKEN must be valid, and have the permission Workers Scripts Read/);
  assert.doesNotMatch(refusal, /wrong-token/);
  assert.equal(api.requests.length, 1);
  assert.match(await fails({}, ["--env", "staging"]), /no Worker "test-staging"/);
  assert.equal(existsSync(deployed.project.path(".solid-workerd")), false);

  deployed.setRoom("a");
  api.permissions = new Set(["Workers Scripts Read"]);
  const { counts, failed } = await deployed.report([], { code: 1, env: { CLOUDFLARE_API_TOKEN: ` ${api.token}\r\n` } });
  assert.deepEqual(counts.Class, { new: 1 });
  assert.deepEqual(failed.map((line) => /permission (.*) for/.exec(line)[1]).sort(), ["D1 Write", "Workers KV Storage Read", "Workers R2 Storage Read"]);
});

test("a KV value keeps its byte-order mark", async (t) => {
  const deployed = await Deployed.start(t, { stores: true });
  deployed.kv.set("csv", { value: "\ufeffa,b" }).set("other", { value: "1" });
  await deployed.run(["--only", "KV"]);
  await deployed.serve(async (ask) => assert.equal((await ask("kv"))[0].hex, hex("\ufeffa,b")));
});

test("a class without SQLite comes through the wrapper, and a name reaches its object on first use", async (t) => {
  const migrations = [{ tag: "v1", new_classes: ["Room"] }];
  const secret = { SOLID_WORKERD_MIGRATION_SECRET: randomBytes(16).toString("hex") };
  const vars = { ...secret, CLASSES: [{ worker: "test", class: "Room", binding: "Room" }] };
  // Under another name, the original derives other ids.
  const original = new Project(t, {
    "wrangler.jsonc": config(["Room"], { name: "original", migrations, vars }),
    "src/index.ts": `
      import { DurableObject } from "cloudflare:workers";
      import migration from "./migration/index.js";
      import { migratable } from "./migration/migratable.js";
      export const Room = migratable(class Room extends DurableObject {
        async seed(name) {
          await (name === "alarmed" ? this.ctx.storage.setAlarm(${FAR_SECONDS * 1000}) : this.ctx.storage.put({ name, list: [1] }));
          return this.ctx.id.toString();
        }
        alarm() {}
      });
      export default {
        async fetch(request, env) {
          const name = new URL(request.url).searchParams.get("seed");
          return name ? new Response(await env.Room.getByName(name).seed(name)) : migration.fetch(request, env);
        },
      };`,
  });
  cpSync(join(import.meta.dirname, "../../migration-worker"), original.path("src/migration"), { recursive: true });
  const [server, deployed] = await Promise.all([original.dev(), Deployed.start(t, { usesSqlite: false, overrides: { migrations } })]);
  const [lobby, alarmed] = [await server.text("/?seed=lobby"), await server.text("/?seed=alarmed")];
  deployed.rooms.set(lobby, { listed: true }).set(alarmed, {});

  assert.match(await deployed.run([], { code: 1 }), /new_classes.*solid-workerd import worker/);
  const env = { ...secret, SOLID_WORKERD_MIGRATION_URL: server.url };
  assert.deepEqual((await deployed.report([], { env })).counts, { Class: { new: 2 } });
  const read = async (ask) => {
    assert.deepEqual(await ask("byName", "lobby"), { id: lobby, values: { name: "lobby", list: [1] }, alarm: null });
    assert.deepEqual(await ask("byName", "alarmed"), { id: alarmed, values: {}, alarm: FAR_SECONDS * 1000 });
  };
  await deployed.serve(read, [], { env });
});
