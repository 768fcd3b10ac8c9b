// The faults. Each is given three nodes under load, makes sure that it has struck, and leaves the rest to the checker.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { ask } from "./load.mjs";
import { afterSending, intercept, isInJournal, memberId } from "./store.mjs";

export const LEASE_MS = 1500;
export const NAMES = ["a", "b", "c"];
/** Many rows of the journal, and enough to start a checkpoint. */
const LARGE_WRITE_BYTES = 12_000_000;
/** PostgreSQL runs a statement when it has all of it, and commits when this follows. */
const SYNC_MESSAGE = Buffer.from("S\0\0\0\x04");

const otherThan = (name) => NAMES.find((other) => other !== name);

/** Waits until other nodes have all of `node`'s objects, and it is buried. */
async function takeOver({ cluster, load }, node) {
  await load.writeToAll(otherThan(node.name), (write) => write.node !== node.name);
  await load.until(`the burial of ${node.name}`, async () => (await memberId(cluster, node)) === undefined);
}

/** Wakes a stopped node whose objects have moved on, with calls for them waiting in its sockets. */
async function wake(scene, node) {
  const { cluster, load } = scene;
  const waiting = load.objects.flatMap((object) => [load.read(node.name, object), load.write(node.name, object)]);
  await load.writeToAll(otherThan(node.name));
  node.signal("SIGCONT");
  await Promise.all(waiting);
  await load.until(`${node.name} to rejoin`, () => memberId(cluster, node));
}

/** Sets alarms, one of them on the node `name`, that fall due while its objects are without an owner. */
function armAlarmsOn({ load }, name) {
  return load.until(`an alarm on ${name}`, async () => (await load.setAlarm(name, Date.now() + LEASE_MS)).node === name);
}

function cutFromDatabase(cut) {
  return async (scene) => {
    const { cluster, load } = scene;
    const { a } = cluster.nodes;
    const object = await load.objectOn("a");
    await armAlarmsOn(scene, "a");
    cut(a.storeProxy);
    const write = load.write("a", object);
    await takeOver(scene, a);
    await Promise.all(load.objects.map((it) => load.read("a", it)));
    assert.notEqual((await write).node, "a");
    a.storeProxy.mend();
    await load.until("a to rejoin", () => memberId(cluster, a));
  };
}

function restartDatabase(end) {
  return async (scene) => {
    const { server } = scene.cluster.database;
    await armAlarmsOn(scene, "a");
    await end(server);
    const writes = await Promise.all(NAMES.map((name) => scene.load.write(name, scene.load.objects[0])));
    await server.resume();
    assert.deepEqual(writes.filter(({ ok }) => ok), []);
  };
}

function loseCommitReply(lose) {
  return async ({ cluster, load }) => {
    let wasCommitted;
    const id = intercept(cluster, (link) => {
      link.onDown = async () => {
        wasCommitted ??= await isInJournal(cluster, id);
        lose(link);
        return Buffer.alloc(0);
      };
    });
    await load.write("a", load.objects[0], { id, bytes: 0 });
    await load.until("the reply to be lost", () => wasCommitted !== undefined);
    assert.equal(wasCommitted, true);
    await load.writeToAll("a");
    assert.ok((await ask(cluster.nodes.b, "audit", load.objects[0])).ids.includes(id));
  };
}

function cutBetweenPeers(cut) {
  return async ({ cluster, load }) => {
    const object = await load.objectOn("a");
    const proxies = NAMES.map((name) => cluster.nodes[name].peerProxy);
    proxies.forEach(cut);
    const forwarded = await load.write("b", object);
    assert.notEqual(forwarded.node, "a");
    await load.objectOn("b");
    for (const proxy of proxies) proxy.mend();
  };
}

export const FAULTS = {
  async "a node is killed, and comes back with an empty disk"(scene) {
    const { cluster, load } = scene;
    const object = await load.objectOn("a");
    await armAlarmsOn(scene, "a");
    assert.equal((await cluster.nodes.a.kill()).signal, "SIGKILL");
    cluster.wipe("a");
    await takeOver(scene, cluster.nodes.a);
    assert.notEqual(load.ownersOf(object).at(-1), "a");
    await cluster.start("a");
  },

  async "a node is stopped past its lease"(scene) {
    const { a } = scene.cluster.nodes;
    await scene.load.objectOn("a");
    await armAlarmsOn(scene, "a");
    a.signal("SIGSTOP");
    await takeOver(scene, a);
    await wake(scene, a);
  },

  async "a node is stopped inside a transaction"(scene) {
    const { cluster, load } = scene;
    const [isPostgres, release] = [cluster.database.kind === "postgres", Promise.withResolvers()];
    let stopped;
    const id = intercept(cluster, async (link, chunk, node) => {
      const [body, end] = [chunk.subarray(0, -SYNC_MESSAGE.length), chunk.subarray(-SYNC_MESSAGE.length)];
      if (isPostgres && !end.equals(SYNC_MESSAGE)) return;
      link.onUp = undefined;
      node.signal("SIGSTOP");
      link.server.write(body);
      stopped = { node, port: link.server.localPort };
      await release.promise;
      return end;
    });
    const write = load.write("a", load.objects[0], { id, bytes: 0 });
    const { node, port } = await load.until("the write to reach the proxy", () => stopped);
    // MySQL begins nothing before it has the whole statement, so there a client cannot stop with locks held.
    const openTransaction = `SELECT pid FROM pg_stat_activity WHERE client_port = ${port} AND backend_xid IS NOT NULL`;
    if (isPostgres) await load.until("the transaction", async () => (await cluster.database.query(openTransaction)).length);
    await takeOver(scene, node);
    release.resolve();
    await wake(scene, node);
    assert.equal((await write).ok, false);
  },

  async "a node is stopped halfway through a write of many megabytes"(scene) {
    const { cluster, load } = scene;
    const [{ a }, release, object] = [cluster.nodes, Promise.withResolvers(), await load.objectOn("a")];
    const hasLargeParts = async () => (await cluster.database.query("SELECT node FROM solid_journal WHERE size > 900000")).length > 0;
    let isStopped = false;
    const stopWatching = afterSending(a, LARGE_WRITE_BYTES / 2, () => {
      isStopped ||= a.child.kill("SIGSTOP");
      return release.promise;
    });
    const write = load.write("a", object, { bytes: LARGE_WRITE_BYTES });
    await load.until("the write to be halfway", () => isStopped);
    stopWatching();
    assert.ok(await hasLargeParts());
    await takeOver(scene, a);
    release.resolve();
    await wake(scene, a);
    assert.equal((await write).ok, false);
  },

  async "a node is killed halfway through a checkpoint, and another halfway through folding its journal"({ cluster, load }) {
    const [object, killed] = [await load.objectOn("a"), []];
    let journal;
    const killHalfway = (node) =>
      afterSending(node, LARGE_WRITE_BYTES / 2, async (link) => {
        if (link === (journal ??= link) || killed.includes(node) || killed.length === 2) return;
        killed.push(node);
        await node.kill();
        link.reset();
      });
    const stops = NAMES.map((name) => killHalfway(cluster.nodes[name]));
    const id = randomUUID();
    await load.write("b", object, { id, bytes: LARGE_WRITE_BYTES });
    await load.until("two nodes to be killed", () => killed.length === 2);
    for (const stop of stops) stop();
    const survivor = Object.values(cluster.nodes).find((node) => !killed.includes(node));
    await load.writeToAll(survivor.name);
    assert.ok((await ask(survivor, "audit", object)).ids.includes(id));
  },

  async "a handler blocks its thread for ten leases"({ cluster, load }) {
    const { a } = cluster.nodes;
    const [object, id] = [await load.objectOn("a"), await memberId(cluster, a)];
    const { instance, end: started } = await load.read("a", object);
    const answer = await ask(cluster.nodes.b, "spin", object, 10 * LEASE_MS);
    assert.equal(answer.error, undefined, `${answer.error}\n${cluster.output}`);
    assert.ok(performance.now() - started >= 10 * LEASE_MS);
    assert.deepEqual([answer.instance, await memberId(cluster, a)], [instance, id]);
  },

  "a node's connections to the database are reset": cutFromDatabase((proxy) => proxy.refuse()),
  "a node's packets to the database go nowhere": cutFromDatabase((proxy) => proxy.blackHole()),
  "the database is restarted": restartDatabase((server) => server.stop()),
  "the database is killed": restartDatabase((server) => server.kill()),
  "a commit's reply is lost with its connection": loseCommitReply((link) => link.reset()),
  "a commit's reply never comes": loseCommitReply(() => {}),

  async "a commit arrives after its node has given up on it"({ cluster, load }) {
    const [object, release] = [load.objects[0], Promise.withResolvers()];
    let held, hasArrived;
    const id = intercept(cluster, (link, _chunk, node) => {
      held = { link, node };
      link.hideClientsEnd();
      link.onDown = () => void (hasArrived = true);
      return release.promise;
    });
    await load.write("a", object, { id, bytes: 0 });
    await load.until("the node to give up", () => held?.link.hasClientGone);
    await load.writeToAll("a");
    release.resolve();
    await load.until("the database's reply", () => hasArrived);
    held.link.reset();
    // Only a node that reads the journal would notice a late row in it.
    await held.node.kill();
    await cluster.start(held.node.name);
  },

  async "objects move from a node and back to it, which has their old files"({ cluster, load }) {
    const leave = (name) => cluster.nodes[name].stop();
    await Promise.all([leave("b"), leave("c")]);
    await load.writeToAll("a", ({ node }) => node === "a");
    await cluster.start("b");
    const object = await load.objectOn("b");
    await leave("b");
    await load.writeToAll("a", ({ node }) => node === "a");
    // Once while `a` runs on, and once with a restart.
    await cluster.start("b");
    await leave("a");
    assert.ok(cluster.cachedFiles("a").length >= load.objects.length);
    await load.writeToAll("b", ({ node }) => node === "b");
    await cluster.start("a");
    await leave("b");
    await load.writeToAll("a", ({ node }) => node === "a");
    assert.match(load.ownersOf(object).join(""), /b.*a.*b.*a$/);
    assert.ok(load.objects.some((it) => /a.*b.*a.*b.*a$/.test(load.ownersOf(it).join(""))));
  },

  "connections between peers are reset": cutBetweenPeers((proxy) => proxy.refuse()),
  "packets between peers go nowhere": cutBetweenPeers((proxy) => proxy.blackHole()),
};
