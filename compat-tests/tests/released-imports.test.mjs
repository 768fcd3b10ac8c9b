// What a released version stored opens whole: imported ids, an export, queues' shared rows, Workflows' blobs, and
// encrypted R2 objects.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { clockAt } from "../lib/clock.mjs";
import { md5 } from "../lib/cloudflare-api.mjs";
import { idOf } from "../lib/cloudflare-import.mjs";
import { KINDS } from "../lib/database.mjs";
import { Project } from "../lib/project.mjs";
import { Fixture, newDatabase, OPENED_AT, settled, WRITTEN_AT } from "../lib/released.mjs";
import { BLOB_BYTES, LARGE_BYTES, numbered, PART_BYTES, STREAM_BYTES } from "./fixtures/bindings-2/project/values.mjs";
import { act, succeed } from "./imported-ids/support.mjs";

const fixture = new Fixture("bindings-2");
const KEY_MD5 = md5(Buffer.from("0123456789abcdef".repeat(4), "hex"));
/** Those that the classes' own keys gave. */
const OWN_IDS = {
  "name alone": "b60a8c5622a5e185cc1f7b1ac77c441e4e315e51b3e4dc6eda5332bc5aa2b082",
  "Hall first": "6c1ea7821240a16ede15bdc681a3b72fb15d1717b72a00dd5d960ba2025a0211",
  "Hall second": "2d5b46e41ef509e7846f40341dc706ff6a0c3487787afd3de907ce55112730be",
  "Desk first": "5132ac7c259fca331d3322cde76bf41d48746f4db85d8afd6d23bf0e4868b033",
  "Desk second": "957f3b01bee0ffbd018da0a4e5e4e3fc0f0147d2abebcd58c225ec74a47217fe",
};

async function checkIds(server) {
  const lobby = await settled(server, () => act(server, "byId", "Room", idOf("lobby")), ({ wokeAs }) => wokeAs);
  assert.deepEqual(lobby, { id: idOf("lobby"), name: "lobby", who: "lobby", first: "was here", second: "was here", wokeAs: "lobby" });
  const named = [
    ["Room", lobby],
    ["Room", { id: idOf("eu lobby"), name: "lobby", jurisdiction: "eu", who: "in Europe" }],
    ["Room", { id: idOf("später ☃"), name: "später ☃", who: "named later" }],
    ["Room", { id: OWN_IDS["name alone"], name: "name alone", who: "name alone" }],
    ["Hall", { id: idOf("great"), name: "great", who: "great" }],
    ["Desk", { id: idOf("front"), name: "front", who: "front" }],
    ...["Hall", "Desk"].flatMap((className) => ["first", "second"].map((name) => [className, { id: OWN_IDS[`${className} ${name}`], name, who: name }])),
  ];
  for (const [className, object] of named) assert.deepEqual(await act(server, "byName", className, object.name, object.jurisdiction), object);
  assert.deepEqual(await act(server, "byId", "Room", idOf("unnamed")), { id: idOf("unnamed"), who: "unnamed" });
  assert.deepEqual(await act(server, "byId", "Hall", idOf("unique")), { id: idOf("unique"), who: "unique" });

  // Room still has an unnamed object, and only Hall was finished, with --strict-ids.
  await assert.rejects(act(server, "byName", "Room", "new"), /may belong to an imported object of Room/);
  assert.equal((await act(server, "byName", "Hall", "new")).name, "new");
  await assert.rejects(act(server, "byId", "Hall", idOf("unknown")), /not valid for this namespace/);
  assert.deepEqual(await act(server, "byId", "Desk", idOf("unknown")), { id: idOf("unknown") });
}

async function checkQueue(server, name) {
  const delayed = ["text é", "text ", "text ☃ three", "bytes 0,255", "bytes 7", `map ${name},7`, "date 5"];
  const expected = [...Array.from({ length: 14 }, (_, place) => [place, 1]), [3, 2], [7, 2], [11, 2], ...delayed.map((body) => [body, 1])];
  const notes = await settled(server, () => act(server, "notes", name), ({ length }) => length >= expected.length);
  assert.deepEqual(notes.map(({ body, attempts }) => [body, attempts]), expected);
  // The release noted the first twelve.
  assert.deepEqual(notes.slice(14, 17), [3, 7, 11].map((place) => ({ ...notes[place], attempts: 2 })));
  assert.deepEqual([notes[12].sentMs, notes[13].sentMs], [notes[0].sentMs, notes[0].sentMs]);
  assert.equal(new Set(notes.map(({ id }) => /^[0-9a-f]{32}$/.exec(id)[0])).size, expected.length - 3);
  for (const { sentMs } of notes) assert.equal(new Date(sentMs).toISOString().slice(0, 16), WRITTEN_AT.slice(0, 16));
}

async function checkWorkflows(server, name) {
  const lengths = { params: BLOB_BYTES, result: BLOB_BYTES, stream: STREAM_BYTES, event: BLOB_BYTES };
  const expected = Object.entries(lengths).map(([label, length]) => numbered(`${name} ${label}`, length));
  for (const id of [`${name}-ended`, `${name}-waiting`]) {
    const { output } = await settled(server, () => act(server, "flow", id), ({ status }) => ["complete", "errored"].includes(status));
    assert.deepEqual(output, expected);
    assert.deepEqual(await act(server, "storedOutput", id), expected);
  }
}

async function checkBucket(server, name) {
  const described = { httpMetadata: { contentType: "text/x-kept" }, customMetadata: { name }, storageClass: "InfrequentAccess" };
  const [secret, read] = [numbered(name, 100), (key) => act(server, "object", `${name}/${key}`)];
  assert.deepEqual(await read("plain"), { text: "plain", ...described });
  assert.deepEqual(await read("secret"), { text: secret, ssecKeyMd5: KEY_MD5, ...described });
  assert.equal(await act(server, "etag", `${name}/secret`), md5(secret));
  assert.equal(await act(server, "range", `${name}/secret`, 3, 40), secret.slice(3, 43));
  for (const key of [null, "ff".repeat(32)]) await assert.rejects(act(server, "withKey", `${name}/secret`, key), /encrypt/);
  assert.deepEqual(await read("joined"), { text: "the only part", ssecKeyMd5: KEY_MD5, httpMetadata: {}, customMetadata: {}, storageClass: "" });
  await act(server, "finishUpload", name);
  assert.deepEqual(await read("open"), { text: `${numbered("part", PART_BYTES)}the last part`, ssecKeyMd5: KEY_MD5, ...described });
}

async function checkStores(server, name) {
  const key = { name, expiration: Date.parse("2030-01-01") / 1000, metadata: { name } };
  assert.deepEqual(await act(server, "stores", name), { page: `${name} page`, kv: ["välue", [key]], d1: [[[0, 255]]] });
}

function saveAsOnWindows(project) {
  const texts = readdirSync(project.path("export/solid-workerd")).filter((name) => /\.jsonl?$/.test(name));
  assert.equal(texts.length, 4);
  for (const path of texts.map((name) => `export/solid-workerd/${name}`)) {
    project.write({ [path]: `\uFEFF${readFileSync(project.path(path), "utf8").replaceAll("\n", "\r\n")}` });
  }
}

/** It begins with the fixture's `folder` of that name, or else with a `store` that is filled. */
async function start(t, { folder, store, edit }) {
  const project = Project.copyOf(t, fixture.path("project"));
  const [env, flags] = [clockAt(project, OPENED_AT), ["--persist-to", "state", ...(store ? ["--store", store] : [])]];
  if (folder) fixture.unpackFolder(project, folder);
  edit?.(project);
  if (folder === "export") await succeed(project, ["import", "wrangler", "export", ...flags], env);
  return project.serve(flags, { env });
}

async function check(t, source) {
  const server = await start(t, source);
  await checkIds(server);
  for (const name of ["first", "second"]) {
    for (const checkPart of [checkQueue, checkWorkflows, checkBucket, checkStores]) await checkPart(server, name);
  }
  if (source.folder) assert.equal((await act(server, "object", "large")).text, numbered("large", LARGE_BYTES));
}

describe("imported ids, shared rows, blobs and encrypted objects open", { concurrency: 3, skip: process.platform !== "linux" }, () => {
  test("from a state folder in format 2", (t) => check(t, { folder: "state" }));
  test("from an export in format 1, into a state folder", (t) => check(t, { folder: "export" }));
  test("from that export, with CRLF and byte-order marks", async (t) => checkIds(await start(t, { folder: "export", edit: saveAsOnWindows })));
  for (const kind of KINDS) {
    test(`from ${kind} in schema 2, with a dead node's journal`, async (t) => check(t, { store: await fixture.loadDatabase(kind) }));
    test(`from an export in format 1, into ${kind}`, async (t) => check(t, { folder: "export", store: (await newDatabase(kind)).url }));
  }
});
