// `solid-workerd test --shuffle`. Each test in the suite comes in many copies, so one run tries many orders.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { ON_CLOUDFLARE, runSuite, vitestProject } from "./support.mjs";

const RACES = 6;

const shuffled = (project, seed, args) => runSuite(project, [`--shuffle=${seed}`, ...args]);
const tracesOf = ({ tests }) => Object.fromEntries(tests.filter(({ meta }) => meta.trace).map(({ title, meta }) => [title, meta.trace]));
const failuresOf = ({ tests }) => tests.filter(({ status }) => status === "failed");
const messageOf = ({ failureMessages }) => failureMessages[0].split(/\n +at /)[0];

test("a shuffle", { skip: ON_CLOUDFLARE }, async (t) => {
  const project = vitestProject(t, join(import.meta.dirname, "shuffle"));
  const whole = await shuffled(project, "1", []);
  const failuresIn = (race) => failuresOf(whole).filter(({ ancestorTitles }) => ancestorTitles[0] === race);

  await t.test("finds every planted race, and breaks no promise", () => {
    assert.equal(whole.code, 1, whole.output);
    assert.doesNotMatch(whole.output, /FAIL +(promises|trace)\./);
    assert.equal(new Set(failuresOf(whole).map(({ ancestorTitles }) => ancestorTitles[0])).size, RACES, whole.output);
  });

  await t.test("says what it did to a failed test, and how to replay it", () => {
    const notesOf = (race) => failuresIn(race).map(messageOf).join("\n");
    assert.match(notesOf("state kept only in memory"), /\n {2}evicted Counter "state kept only in memory #\d+\."\n/);
    assert.match(notesOf("order of two stubs"), /\n {2}let others overtake append\(\) to Log "order of two stubs #\d+\."\n/);
    assert.match(notesOf("lost update across a timer"), /\n {2}delayed a timer of Counter ".*" by \d+ ms\n/);
    assert.match(whole.output, /Replay: solid-workerd test --shuffle=1 races\.spec\.js -t 'order of two stubs #\d+\\\.'\n/);
  });

  await t.test("gives a test the same order when those before it are left out", async () => {
    const part = await shuffled(project, "1", ["races", "trace", "-t", "#[59]"]);
    const isInPart = (title) => /#[59]/.test(title);
    assert.deepEqual(Object.entries(tracesOf(part)), Object.entries(tracesOf(whole)).filter(([title]) => isInPart(title)));
    const messagesOf = (run) => failuresOf(run).filter(({ title }) => isInPart(title)).map(messageOf);
    assert.ok(messagesOf(part).length > 0, part.output);
    assert.deepEqual(messagesOf(part), messagesOf(whole));
  });

  await t.test("gives other orders for another seed", async () => {
    const other = Object.entries(tracesOf(await shuffled(project, "18446744073709551615", ["trace"])));
    assert.equal(other.filter(([title, trace]) => trace !== tracesOf(whole)[title]).length, 12);
  });
});
