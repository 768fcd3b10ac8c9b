import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { test } from "node:test";
import { until } from "../../lib/project.mjs";
import { objectOn, recoveryProject } from "./support.mjs";

const DAY_MS = 86_400_000;

test("point-in-time recovery", async (t) => {
  const server = await recoveryProject(t).dev();
  const startMs = Date.now();

  await t.test("a restore waits for the next start, happens once, and can be undone again and again", async () => {
    const box = objectOn(server, "undo");
    await box.call("set", "k", "early");
    const bookmark = await box.bookmark();
    assert.match(bookmark, /^[0-9a-f]{8}-[0-9a-f]{8}-[0-9a-f]{8}-[0-9a-f]{32}$/);
    const undo = await box.request(bookmark);
    await box.call("storage", "deleteAll");
    await box.call("set", "late", 1);
    assert.deepEqual(await box.keys(), { late: 1 });
    await box.abort();
    await box.call("set", "after", 2);
    await box.abort();
    assert.deepEqual(await box.keys(), { k: "early", after: 2 });
    const redo = await box.restore(undo);
    assert.deepEqual(await box.keys(), { late: 1 });
    await box.call("storage", "deleteAll");
    await box.restore(redo);
    assert.deepEqual(await box.keys(), { k: "early", after: 2 });
  });

  await t.test("asking for a pending restore's own undo bookmark calls it off", async () => {
    const box = objectOn(server, "cancel");
    const undo = await box.request(await box.bookmark());
    await box.call("set", "k", 1);
    assert.equal(await box.restore(undo), undo);
    assert.deepEqual(await box.keys(), { k: 1 });
  });

  await t.test("a time before the first write means an empty object", async () => {
    const box = objectOn(server, "unborn");
    await box.call("write", 1, "x;", 1);
    await box.call("inside", ["a"], "set", "k", 1);
    await box.restore(await box.bookmarkAt(startMs));
    assert.deepEqual(await box.call("state", ["a"]), { rows: {}, keys: {}, alarm: null, facets: { a: {} } });
  });

  await t.test("what cannot be honoured is refused, and nothing changes", async () => {
    const box = objectOn(server, "refusals");
    const own = await box.bookmark();
    await box.call("set", "k", 1);
    for (const [bookmark, error] of [
      ["", /is not a bookmark/],
      [`${own} `, /is not a bookmark/],
      ["é".repeat(4) + own.slice(8), /is not a bookmark/],
      [await objectOn(server, "other").bookmark(), /another object/],
      ["00000000-00000001-00000000-00000000000000000000000000000000", /without point-in-time recovery/],
    ]) {
      await assert.rejects(box.request(bookmark), error);
    }
    await assert.rejects(box.bookmarkAt(Date.now() + DAY_MS), /in the future/);
    for (const timeMs of [startMs - 40 * DAY_MS, 0, -1]) await assert.rejects(box.bookmarkAt(timeMs), /history begins/);
    await assert.rejects(box.call("restoreInTransaction", own), /within a transaction/);
    await assert.rejects(box.call("inside", ["a"], "storage", "onNextSessionRestoreBookmark", own), /A facet/);
    await box.abort();
    assert.deepEqual(await box.keys(), { k: 1 });

    const old = objectOn(server, "old", "Old");
    await assert.rejects(old.request(await old.bookmark()), /does not implement point-in-time recovery/);
    await assert.rejects(old.bookmarkAt(startMs), /does not implement point-in-time recovery/);
  });

  await t.test("a restored alarm rings with no further call", async () => {
    const box = objectOn(server, "sleeper");
    const bookmark = await box.call("bookmarkWithAlarm", 500);
    await box.restore(bookmark);
    await box.keys();
    await server.waitFor(/the alarm of sleeper rang/);
  });

  await t.test("a restored sender neither repeats, loses nor renumbers its messages", async () => {
    const [sender, receiver] = [objectOn(server, "sender"), objectOn(server, "receiver")];
    const received = (count) => until(async () => (await receiver.keys()).received?.length >= count);
    const beforeMailbox = await sender.bookmark();
    await receiver.call("set", "closed", true);
    await sender.call("send", "receiver", "pending at the bookmark");
    await sender.call("remind", "early");
    const bookmark = await sender.bookmark();
    await receiver.call("set", "closed", false);
    await received(1);
    await receiver.call("set", "closed", true);
    await sender.call("send", "receiver", "pending at the restore");
    await sender.call("remind", "late");
    await sender.restore(bookmark);
    assert.deepEqual(await sender.call("reminders"), ["early"]);
    await sender.restore(beforeMailbox);
    assert.deepEqual(await sender.call("reminders"), []);
    await receiver.call("set", "closed", false);
    await received(2);
    await sender.call("send", "receiver", "afterwards");
    await received(3);
    assert.deepEqual((await receiver.keys()).received, ["pending at the bookmark", "pending at the restore", "afterwards"]);
  });

  await t.test("a restored receiver takes a message again whose work it has lost", async () => {
    const [sender, receiver] = [objectOn(server, "keyed-sender"), objectOn(server, "keyed")];
    const bookmark = await receiver.bookmark();
    for (let round = 0; round < 2; round++) {
      await sender.call("send", "keyed", round, { idempotencyKey: "once" });
      assert.deepEqual(await until(async () => (await receiver.keys()).received), [round]);
      await receiver.restore(bookmark);
    }
  });

  await t.test("an object too large for a delta in memory comes back whole", async () => {
    const box = objectOn(server, "large");
    for (let id = 0; id < 6; id++) await box.call("write", id, `${id};`, 500_000);
    const [state, bookmark] = [await box.call("state"), await box.bookmark()];
    await box.call("storage", "deleteAll");
    await box.restore(bookmark);
    assert.deepEqual(await box.call("state"), state);
  });
});

test("a bookmark from a state that was begun again is refused, though its commit's number exists", async (t) => {
  const project = recoveryProject(t);
  const box = objectOn(await project.serve(), "box");
  const bookmark = await box.bookmark();
  await box.server.kill();
  rmSync(project.path(".solid-workerd"), { recursive: true });
  box.server = await project.serve();
  await assert.rejects(box.request(bookmark), /another history/);
  await box.bookmark();
  await assert.rejects(box.request(bookmark), /another history/);
});

test("a request whose state has left the history fails one start, loudly, and is dropped", async (t) => {
  const project = recoveryProject(t);
  const box = objectOn(await project.serve(), "box");
  const bookmark = await box.bookmark();
  await box.call("set", "k", 1);
  await box.request(bookmark);
  await box.server.stop();
  box.server = await project.serve(["--history-days", "0"]);
  await assert.rejects(box.keys(), /was not restored as it had requested, and keeps its state/);
  await box.server.waitFor(/was not restored/);
  assert.deepEqual(await box.keys(), { k: 1 });
  assert.ok((await box.bookmark()) > bookmark);
  await assert.rejects(box.request(bookmark), /history/i);
});
