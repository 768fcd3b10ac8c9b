// What the probes of Queues cannot show: commits, crashes, failover, several Workers and limits.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, test } from "node:test";
import { Cluster } from "../lib/cluster.mjs";
import { config, Project, until } from "../lib/project.mjs";

const SOURCE = readFileSync(join(import.meta.dirname, "fixtures/queues.js"));
const producers = [{ binding: "JOBS", queue: "jobs" }];
const consumerOf = (queue, more) => ({ queue, max_batch_size: 1, max_batch_timeout: 0, ...more });
const files = (...consumers) => ({ "main.js": SOURCE, "wrangler.json": config(["Shop"], { main: "main.js", queues: { producers, consumers } }) });

const act = (server, ...call) => server.json("/", { method: "POST", body: JSON.stringify(call) });
const names = (count, prefix = "m") => Array.from({ length: count }, (_, i) => prefix + i);

/** How often each body was consumed, once all of `bodies` have been. */
function untilGot(server, bodies) {
  const check = async () => {
    const got = await act(server, "shop", "log", "got");
    return bodies.every((body) => got[body]) && got;
  };
  return until(check, { what: () => `${bodies.length} messages. The server printed:\n${server.output.slice(-3000)}` });
}

function openQueue(project) {
  return new DatabaseSync(project.path(readdirSync(project.folder, { recursive: true }).find((name) => /Queue\/\w{64}\.sqlite$/.test(name))));
}

describe("a queue", { concurrency: 3 }, () => {
  test("gets an object's message only if the object's writes commit", async (t) => {
    const server = await new Project(t, files(consumerOf("jobs"))).dev();
    for (const ending of ["transactionSync", "transaction", "abort", "return"]) await act(server, "shop", "a", "order", ending, ending);
    assert.deepEqual(await untilGot(server, ["return"]), { return: 1 });
    assert.deepEqual(await act(server, "shop", "a", "stored"), ["return"]);
  });

  test("delivers what was waiting, delayed or under way at a SIGKILL, unasked and at no cost in attempts", async (t) => {
    const project = new Project(t, files(consumerOf("jobs", { max_retries: 0, max_concurrency: 1 })));
    const first = await project.dev(["--var", "PAUSE_MS:60000"]);
    await act(first, "send", ["running", "waiting"]);
    await first.waitFor(/consuming running/);
    await act(first, "send", ["delayed"], { delaySeconds: 1 });
    await act(first, "shop", "a", "order", "ordered");
    await first.kill();
    const second = await project.dev();
    await second.waitFor(/consuming running of jobs, attempt 1/);
    const all = { running: 1, waiting: 1, delayed: 1, ordered: 1 };
    assert.deepEqual(await untilGot(second, Object.keys(all)), all);
    assert.deepEqual(await act(second, "metrics"), { backlogCount: 0, backlogBytes: 0 });
  });

  test("repeats after a SIGKILL only those messages of one sendBatch that were not settled", async (t) => {
    const project = new Project(t, files(consumerOf("jobs", { max_batch_size: 2, max_concurrency: 2 })));
    const first = await project.dev(["--var", "STUCK:m2"]);
    await act(first, "send", names(8));
    await untilGot(first, ["m0", "m1", "m4", "m5", "m6", "m7"]);
    await first.waitFor(/(QUEUE jobs 2\/2[^]*){3}/);
    // Its reply waits for the commits before it.
    await act(first, "metrics");
    await first.kill();
    const second = await project.dev();
    assert.deepEqual(await untilGot(second, names(8)), Object.fromEntries(names(8).map((name) => [name, 1])));
    assert.deepEqual(await act(second, "metrics"), { backlogCount: 0, backlogBytes: 0 });
    await second.stop();
    const database = openQueue(project);
    assert.deepEqual(database.prepare("SELECT seq FROM messages UNION ALL SELECT seq FROM removed").all(), []);
    database.close();
  });

  test("delivers batches of any types and sizes whole and in order, from memory or from its tables", async (t) => {
    const main = readFileSync(join(import.meta.dirname, "fixtures/queue-mixtures.js"));
    const project = new Project(t, { ...files(consumerOf("jobs", { max_batch_size: 37, max_concurrency: 1 })), "main.js": main });
    const server = await project.dev();
    for (const from of ["worker", "object"]) assert.deepEqual(await server.json(`/${from}`), { problems: [], backlogCount: 0, backlogBytes: 0 });
  });

  test("keeps messages for 14 days until it has a consumer, which may be another Worker", async (t) => {
    const project = new Project(t, files());
    let server = await project.dev();
    for (const body of ["stale", "fresh"]) await act(server, "send", [body]);
    await server.stop();
    const database = openQueue(project);
    database.exec(`UPDATE messages SET due_ms = due_ms - ${14 * 86_400_000} WHERE seq = 1`);
    database.close();

    server = await project.dev();
    await act(server, "send", ["new"]);
    await server.waitFor(/"jobs" has no consumer. Messages dropped after 14 days: 1/);
    assert.equal((await act(server, "metrics")).backlogCount, 2);
    await server.stop();

    const bindings = [{ name: "Shop", class_name: "Shop", script_name: "test" }];
    project.write({ "other.json": config([], { name: "other", main: "main.js", durable_objects: { bindings }, queues: { consumers: [consumerOf("jobs")] } }) });
    server = await project.dev(["-c", "wrangler.json", "-c", "other.json"]);
    assert.deepEqual(await untilGot(server, ["fresh", "new"]), { fresh: 1, new: 1 });
  });

  test("logs what runs out of retries", async (t) => {
    const server = await new Project(t, files(consumerOf("jobs", { max_retries: 1 }))).serve();
    await act(server, "send", ["throws"]);
    await server.waitFor(/Dropped message \\?"[0-9a-f]{32}\\?" on queue \\?"jobs\\?" after 2 failed attempts/);
  });

  test("counts a handler that hangs or runs away as failed", async (t) => {
    const consumers = [consumerOf("jobs", { max_retries: 0, dead_letter_queue: "dead" }), consumerOf("dead")];
    const server = await new Project(t, files(...consumers)).dev(["--cpu-ms", "300"]);
    for (const body of ["hangs", "spins"]) {
      await act(server, "send", [body]);
      await server.waitFor(new RegExp(`consuming ${body} of dead, attempt 1`));
    }
  });

  test("runs more batches at once while it has a backlog, up to max_concurrency", async (t) => {
    const server = await new Project(t, files(consumerOf("jobs", { max_concurrency: 3 }))).dev(["--var", "PAUSE_MS:500"]);
    await act(server, "send", names(18));
    await untilGot(server, names(18));
    assert.equal(Math.max(...server.output.match(/(?<=most at once )\d+/g)), 3);
  });

  test("says why it refuses a message", async (t) => {
    const server = await new Project(t, files()).dev();
    const cause = "batch message count of 101 exceeds limit of 100";
    assert.deepEqual(await act(server, "send", names(101)), { message: "Unknown Internal Error (15000)", cause });
    await server.waitFor(new RegExp(cause));
  });

  test("refuses messages while it is full, and loses none", async (t) => {
    const project = new Project(t, files());
    let server = await project.dev(["--max-object-mb", "1"]);
    const taken = [];
    let refusal;
    for (const name of names(20)) {
      refusal = (await act(server, "send", [name.padEnd(100_000)])).message;
      if (refusal !== undefined) break;
      taken.push(name.padEnd(20));
    }
    assert.equal(refusal, 'Storage Limit Exceeded: the queue "jobs" is full.');
    assert.equal((await act(server, "metrics")).backlogCount, taken.length);
    await server.stop();
    project.write(files(consumerOf("jobs")));
    server = await project.dev(["--max-object-mb", "1"]);
    assert.deepEqual(Object.keys(await untilGot(server, taken)), taken);
  });

  test("starts no more batches when the server stops, and repeats none", async (t) => {
    const project = new Project(t, files(consumerOf("jobs", { max_concurrency: 1 })));
    const first = await project.serve(["--var", "PAUSE_MS:300"]);
    await act(first, "send", names(100));
    await first.waitFor(/consuming m0/);
    await first.stop();
    assert.doesNotMatch(first.output, /consuming m30/);
    const got = await untilGot(await project.serve(), names(100));
    assert.deepEqual(new Set(Object.values(got)), new Set([1]));
  });

  test("loses nothing when the node that runs its consumer dies", async (t) => {
    const project = new Project(t, files(consumerOf("jobs", { max_batch_size: 5 })));
    const cluster = await Cluster.create(t, project, "postgres", { args: ["--var", "PAUSE_MS:200"] });
    const nodes = await cluster.startAll("a", "b");
    await act(nodes[0], "send", names(60));
    for (const name of names(10, "o")) await act(nodes[1], "shop", name, "order", name);
    const consumer = await until(() => nodes.find(({ output }) => output.includes("consuming")));
    await consumer.kill();
    await untilGot(nodes.find((node) => node !== consumer), [...names(60), ...names(10, "o")]);
  });
});
