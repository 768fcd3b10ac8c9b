// `dead-letters`, and how such a command reaches a server that is running or stopped.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chownSync, existsSync, readdirSync, statSync } from "node:fs";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { callJob, deadLetters, FAILING_JOBS, listLetters, untilLetters } from "../lib/dead-letters.mjs";
import { BINARY, Project, until } from "../lib/project.mjs";

const SOCKET = ".solid-workerd/control/socket";
const NOBODY = 65534;
const idsOf = (letters) => letters.map(({ id }) => id);

/** A running project whose job "a" has left `count` dead letters. */
async function withLetters(t, count, { launch = "dev", flags = [] } = {}) {
  const project = new Project(t, FAILING_JOBS);
  const server = await project[launch](flags);
  await callJob(server, "a", "begin", "out of order", count);
  return { project, server, letters: await untilLetters(project, count, flags) };
}

async function assertFails(project, args, pattern, expectedCode = 1) {
  const { code, output } = await project.run(["dead-letters", ...args]);
  assert.match(output, pattern);
  assert.equal(code, expectedCode);
}

describe("dead-letters", { concurrency: 2 }, () => {
  test("lists, drops and retries those of a running server", async (t) => {
    const { project, server, letters } = await withLetters(t, 3, { launch: "serve" });
    const [first, second, third] = idsOf(letters);
    const [heading, row] = (await deadLetters(project, ["list"])).split("\n").map((line) => line.split(/ {2,}/));
    const died = new Date(letters[0].diedAt).toISOString().replace(/\.\d+/, "");
    assert.deepEqual(heading, ["ID", "DIED", "KIND", "FROM", "TO", "METHOD", "ATTEMPTS", "ERROR"]);
    assert.deepEqual(row, [first, died, "effect", "Job a", "-", "work", "1", "Error: out of order"]);

    assert.equal(await deadLetters(project, ["drop", first]), "Dropped 1 dead letter.\n");
    await callJob(server, "a", "mend");
    assert.equal(await deadLetters(project, ["retry", second, third]), "Queued 2 dead letters.\n");
    await until(async () => (await callJob(server, "a", "done")) === 2);
    assert.equal(await deadLetters(project, ["list"]), "There are no dead letters.\n");
  });

  test("on a stopped server it runs no Workers code and no alarm, and retries wait for the next start", async (t) => {
    const { project, server, letters } = await withLetters(t, 2);
    const alarmMs = 3000;
    await callJob(server, "a", "mend");
    await callJob(server, "a", "ringIn", alarmMs);
    await server.kill();
    await sleep(alarmMs);

    project.write({ "jobs.js": "this would not even bundle" });
    assert.deepEqual(await listLetters(project), letters);
    assert.equal(await deadLetters(project, ["retry", "--all"]), "Queued 2 dead letters.\n");
    assert.deepEqual(await listLetters(project), []);

    project.write(FAILING_JOBS);
    const restarted = await project.dev();
    await restarted.waitFor(/the alarm rang/);
    await until(async () => (await callJob(restarted, "a", "done")) === 2);
  });

  test("lists more than a page, in order, and drops them all", async (t) => {
    const { project, letters } = await withLetters(t, 450);
    assert.deepEqual(idsOf(letters), [...new Set(idsOf(letters))].toSorted());
    assert.equal(await deadLetters(project, ["drop", "--all"]), "Dropped 450 dead letters.\n");
    assert.deepEqual(await listLetters(project), []);
  });

  test("names an unknown id, and acts on the others", async (t) => {
    const { project, letters } = await withLetters(t, 2);
    await assertFails(project, ["drop", "all"], /no dead letter all\./);
    await assertFails(project, ["drop", "typo", letters[0].id], /Dropped 1 dead letter\.\n.*no dead letter typo\./);
    await assertFails(project, ["drop"], /required/, 2);
    await assertFails(project, ["drop", "--all", letters[1].id], /cannot be used with/, 2);
    assert.deepEqual(await listLetters(project), [letters[1]]);
  });

  test("stored text cannot drive the terminal", async (t) => {
    const project = new Project(t, FAILING_JOBS);
    const text = "日本\x1b]0;title\x07\x9b2J\r\n\x7f\u202e";
    await callJob(await project.dev(), text, "begin", text, 1);
    const [letter] = await untilLetters(project, 1);
    assert.deepEqual([letter.name, letter.error], [text, `Error: ${text}`]);

    // With colours forced, nothing is stripped on the way to a pipe.
    const raw = (...flags) =>
      execFileSync(BINARY, ["dead-letters", "list", ...flags], { cwd: project.folder, env: { ...process.env, NO_COLOR: "", CLICOLOR_FORCE: "1" } }).toString();
    const [, ...rows] = raw().trimEnd().split("\n");
    assert.equal(rows.length, 1);
    assert.ok(rows[0].endsWith(String.raw`Error: 日本\u{1b}]0;title\u{7}\u{9b}2J\r\n\u{7f}\u{202e}`), rows[0]);
    assert.match(rows[0] + raw("--json"), /^[ -~\n日本]+$/);
  });
});

describe("a command", { concurrency: 2 }, () => {
  test("finds the state as dev does", async (t) => {
    const { project, letters } = await withLetters(t, 1);
    const elsewhere = new Project(t);
    project.write({ "below/file": "" });
    assert.deepEqual(await listLetters(project, [], { cwd: "below" }), letters);
    assert.deepEqual(await listLetters(elsewhere, ["--config", project.path("wrangler.json")]), letters);
    assert.deepEqual(await listLetters(elsewhere, ["--persist-to", project.path(".solid-workerd")]), letters);
    assert.deepEqual(await listLetters(elsewhere, ["--cwd", project.path("below"), "--persist-to", "../.solid-workerd"]), letters);
  });

  test("makes no state where there is none", async (t) => {
    const project = new Project(t, FAILING_JOBS);
    await assertFails(project, ["list"], /no state in .*\.solid-workerd/);
    await assertFails(project, ["list", "--persist-to", "typo"], /no state in .*typo/);
    await assertFails(project, ["list", "--persist-to", "."], /no state in/);
    assert.deepEqual(readdirSync(project.folder).sort(), Object.keys(FAILING_JOBS).sort());
  });

  test("that names a folder does not go to the cluster in the environment", async (t) => {
    const project = new Project(t, FAILING_JOBS);
    const env = { SOLID_WORKERD_STORE: "postgres://127.0.0.1:1/unused" };
    for (const command of [["dead-letters", "list"], ["objects", "list"], ["export", "out"], ["import", "wrangler", "in"]]) {
      const { code, output } = await project.run([...command, "--persist-to", "rehearsal"], { env });
      assert.match(output, /--persist-to names a state folder, and SOLID_WORKERD_STORE a cluster/);
      assert.equal(code, 1);
    }
  });

  test("reaches a server whose state has a longer path than a socket may", async (t) => {
    const { letters } = await withLetters(t, 1, { flags: ["--persist-to", "long".repeat(50)] });
    assert.equal(letters[0].error, "Error: out of order");
  });

  test("uses a socket that is its owner's alone, is replaced after a crash, and goes at a stop", async (t) => {
    const { project, server, letters } = await withLetters(t, 1);
    assert.equal(statSync(project.path(SOCKET, "..")).mode & 0o777, 0o700);
    await server.kill();
    assert.ok(statSync(project.path(SOCKET)).isSocket());

    const restarted = await project.dev();
    assert.deepEqual(await listLetters(project), letters);
    await restarted.stop();
    assert.ok(!existsSync(project.path(SOCKET, "..")));
  });

  test("waits for others on a stopped server", async (t) => {
    const { project, server, letters } = await withLetters(t, 3);
    await server.stop();
    await Promise.all(idsOf(letters).map((id) => deadLetters(project, ["drop", id])));
    assert.deepEqual(await listLetters(project), []);
  });

  test("says why it cannot reach a server that has no socket, which serves all the same", async (t) => {
    const project = new Project(t, { ...FAILING_JOBS, ".solid-workerd/control": "in the way" });
    const server = await project.dev();
    await server.waitFor(/cannot reach this server/);
    assert.equal(await callJob(server, "a", "done"), 0);
    await assertFails(project, ["list"], new RegExp(`pid ${server.child.pid}.*control socket`));
  });

  test("leaves another user's state alone", { skip: process.getuid() !== 0 && "only root can give a file away" }, async (t) => {
    const project = new Project(t, FAILING_JOBS);
    await (await project.dev()).stop();
    chownSync(project.path(".solid-workerd/store.sqlite"), NOBODY, NOBODY);
    await assertFails(project, ["list"], /belongs to another user/);
  });
});
