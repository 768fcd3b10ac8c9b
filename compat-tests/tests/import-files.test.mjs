// `import cloudflare FILE...`: single exported objects, and zips that are not whole exports.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { Deployed, idOf } from "../lib/cloudflare-import.mjs";
import { objectFiles, zip } from "../lib/object-export.mjs";

const WAL = "main.sqlite-wal";
const FRAME_BYTES = 24 + 4096;
const NO_TOKEN = { env: { CLOUDFLARE_API_TOKEN: "" } };
const database = (values) => objectFiles(values, { isCheckpointed: true })["main.sqlite"];

function flipped(bytes, place) {
  const copy = Buffer.from(bytes);
  copy[place] ^= 1;
  return copy;
}

test("files and zips are imported under the id or name that they are called after, or are given", async (t) => {
  const deployed = await Deployed.start(t);
  const logged = objectFiles({ n: 4 });
  deployed.project.write({
    "lobby.sqlite": database({ n: 1 }),
    "main.sqlite": database({ n: 2 }),
    // Every page is in the write-ahead file, which SQLite would ignore.
    "hall.zip": zip({ ...objectFiles({ n: 5 }, { sql: "VACUUM" }), "main.sqlite": "" }),
    [`${idOf("zipped")}.zip`]: zip(objectFiles({ n: 3, big: "x".repeat(50_000) }, { sql: "CREATE TABLE gone AS SELECT zeroblob(90000); DROP TABLE gone; VACUUM" })),
    [`${idOf("logged")}.sqlite`]: logged["main.sqlite"],
    [`${idOf("logged")}.sqlite-wal`]: logged[WAL],
  });
  assert.match(await deployed.run(["main.sqlite"], { code: 1 }), /Say which object main.sqlite is/);
  assert.match(await deployed.run(["main.sqlite", "--class", "Hall"], { code: 1 }), /one of the project's classes: test\/Room/);
  assert.match(await deployed.run(["main.sqlite", "lobby.sqlite", "--name", "a"], { code: 1 }), /are for one file/);
  await deployed.run(["main.sqlite", "--name", "a/b", "--id", idOf("a/b")], NO_TOKEN);
  const { counts } = await deployed.report(["lobby.sqlite", "hall.zip", `${idOf("zipped")}.zip`, `${idOf("logged")}.sqlite`], NO_TOKEN);
  assert.deepEqual(counts, { Class: { new: 4 } });
  assert.match(await deployed.run(["main.sqlite", "--name", "zipped"], { code: 1 }), /"zipped" may be one of the objects.*--id/);
  assert.deepEqual(deployed.api.requests, []);

  await deployed.serve(async (ask) => {
    assert.deepEqual([(await ask("byName", "lobby")).values, (await ask("byName", "hall")).values], [{ n: 1 }, { n: 5 }]);
    assert.deepEqual(await ask("byName", "a/b"), { id: idOf("a/b"), values: { n: 2 }, alarm: null });
    assert.deepEqual([(await ask("byId", idOf("zipped"))).values.n, (await ask("byId", idOf("logged"))).values.n], [3, 4]);
  });
});

test("a zip that is not a whole export is refused, wherever it is damaged", async (t) => {
  const deployed = await Deployed.start(t);
  const files = objectFiles({ a: 1, b: 2, c: "x".repeat(9000) });
  const withLog = (log) => zip({ ...files, [WAL]: log });
  const declaring = (change) => zip(files, (facts) => (facts.name === WAL ? { ...facts, ...change } : facts));
  const whole = zip(files);
  const cases = {
    incomplete: [zip({ ...files, "INCOMPLETE.txt": "" }), /INCOMPLETE.txt/],
    escaping: [zip({ ...files, "../escaped": "x" }), /"..\/escaped", which is no part/],
    headless: [zip({ [WAL]: files[WAL] }), /has no main.sqlite/],
    checksum: [declaring({ crc: 1 }), /cut short or corrupt/],
    longer: [declaring({ size: 32 + FRAME_BYTES }), /cut short or corrupt/],
    shorter: [declaring({ size: files[WAL].length + FRAME_BYTES }), /cut short or corrupt/],
    torn: [withLog(files[WAL].subarray(0, -1)), /does not fit: it is cut short/],
    open: [withLog(files[WAL].subarray(0, -FRAME_BYTES)), /ends within a transaction/],
    foreign: [withLog(objectFiles({ a: 1 }, { pageBytes: 1024 })[WAL]), /another size/],
    text: [zip({ "main.sqlite": "no database".repeat(100) }), /not a database/],
    empty: [Buffer.alloc(0), /is empty/],
  };
  for (let place = 2; place < whole.length; place += 53) cases[`cut ${place}`] = [whole.subarray(0, place), /cut short or corrupt/];
  const places = [...Array(14).keys()].map((word) => word * 4 + 3).concat([8, 12, 16, 100].map((at) => 32 + FRAME_BYTES + at));
  for (const place of places) cases[`bit ${place}`] = [withLog(flipped(files[WAL], place)), /does not fit/];

  deployed.project.write(Object.fromEntries(Object.entries(cases).map(([name, [bytes]]) => [`${name}.zip`, bytes])));
  const { counts, failed } = await deployed.report(Object.keys(cases).map((name) => `${name}.zip`), { code: 1 });
  for (const [name, [, cause]] of Object.entries(cases)) assert.match(failed.find((line) => line.includes(` ${name}.zip: `)) ?? name, cause);
  assert.deepEqual(counts, { Class: { failed: Object.keys(cases).length } });
  assert.equal(existsSync(deployed.project.path(".solid-workerd/escaped")), false);
});
