// The history, bookmarks, pauses and budgets that a released version stored still hold.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { clockAt } from "../lib/clock.mjs";
import { KINDS } from "../lib/database.mjs";
import { Project } from "../lib/project.mjs";
import { Fixture, OPENED_AT } from "../lib/released.mjs";
import { objectOn } from "./recovery/support.mjs";

const fixture = new Fixture("history-1");
const stateOf = (name) => ({ rows: { 1: [`${name};`, 30_000] }, keys: { k: name }, alarm: null, facets: { part: { k: name } } });

async function check(project, kind, store = []) {
  const bookmarks = JSON.parse(readFileSync(fixture.path(`${kind}-bookmarks.json`)));
  const server = await project.serve([fixture.path("boxes.bundle"), "--persist-to", "state", ...store], { env: clockAt(project, OPENED_AT) });
  const box = objectOn(server, "box");
  assert.deepEqual(await box.call("state", ["part"]), stateOf("second"));
  for (const [bookmark, name] of Object.entries({ first: "first", undoToThird: "third", undoToSecond: "second", third: "third" })) {
    await box.restore(bookmarks[bookmark]);
    assert.deepEqual(await box.call("state", ["part"]), stateOf(name), bookmark);
  }
  await assert.rejects(objectOn(server, "paused").keys(), /is paused/);

  const callLimited = () => objectOn(server, "limited", "Old").call("storage", "get", "k");
  await callLimited();
  await callLimited().catch(() => {});
  await assert.rejects(callLimited(), /is paused/);
}

describe("history, pauses and a bundle in format 3 open", { concurrency: true, skip: process.platform !== "linux" }, () => {
  test("from a state folder", async (t) => {
    const project = new Project(t);
    fixture.unpackFolder(project, "state");
    await check(project, "state");
  });

  for (const kind of KINDS) {
    test(`from ${kind}, with a dead node's journal`, async (t) => {
      await check(new Project(t), kind, ["--store", await fixture.loadDatabase(kind)]);
    });
  }
});
