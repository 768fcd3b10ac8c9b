// Imported objects keep their ids, and their names find them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { certifyLocalhost } from "../lib/certificates.mjs";
import { Cluster, KINDS } from "../lib/cluster.mjs";
import { until } from "../lib/project.mjs";
import { act, importRooms, newApp, Original, SECRET, succeed } from "./imported-ids/support.mjs";

const DOUBT = /may belong to an imported object of Room/;

test("imported ids", { concurrency: 2 }, async (suite) => {
  const original = await Original.start(suite);
  const [a, b, c] = await original.act("ids", ["a", "b", "c"]);
  const unique = await original.act("unique");
  const tests = [];
  const it = (name, run) => tests.push(suite.test(name, run));

  it("a name's first use finds its object, which then needs no Worker, even after SIGKILL", async (t) => {
    const [project, relay] = [await newApp(t), await original.relay(t)];
    const [inEurope] = await original.act("ids", ["a"], "eu");
    await importRooms(project, { [a]: { who: "a" }, [b]: { who: "b" }, [unique]: { who: "unique" }, [inEurope]: { who: "eu" } });
    let server = await project.serve([], { env: relay.env });
    assert.deepEqual(await act(server, "byName", "a"), { id: a, name: "a", who: "a" });
    assert.deepEqual(await act(server, "byId", unique.toUpperCase()), { id: unique, who: "unique" });
    assert.equal((await act(server, "byId", inEurope, "eu")).who, "eu");
    assert.equal((await act(server, "byName", "a", "eu")).who, "eu");
    assert.equal(await act(server, "equal", "c", c), true);
    const unused = await original.act("unique");
    assert.deepEqual(await act(server, "byId", unused), { id: unused });
    await assert.rejects(act(server, "byId", "0".repeat(64)), /not valid for this namespace/);
    assert.deepEqual(relay.asked(), ["a", "a", "c"]);
    assert.ok(!server.output.includes(SECRET));
    await server.stop("SIGKILL");

    server = await project.serve();
    assert.deepEqual(await act(server, "ids", ["a", "c"]), [a, c]);
    assert.deepEqual(await act(server, "byName", "a", "eu"), { id: inEurope, name: "a", jurisdiction: "eu", who: "eu" });
    await assert.rejects(act(server, "byName", "b"), /may belong to an imported object of Room.*SOLID_WORKERD_MIGRATION_URL.*import finish/);
    assert.equal((await act(server, "byId", b)).who, "b");
    assert.match(await act(server, "legacyId", "b"), /^[0-9a-f]{64}$/);
  });

  it("a Worker that refuses, redirects, stalls or knows another class fails new names only, until it is mended", async (t) => {
    const [project, relay] = [await newApp(t), await original.relay(t)];
    await importRooms(project, { [a]: { who: "a" }, [unique]: {} });
    const refused = await project.serve([], { env: { ...relay.env, SOLID_WORKERD_MIGRATION_SECRET: "wrong" } });
    await assert.rejects(act(refused, "byName", "a"), DOUBT);
    await refused.waitFor(/has another SOLID_WORKERD_MIGRATION_SECRET/);
    await refused.stop();

    const server = await project.serve([], { env: relay.env });
    const elsewhere = await original.relay(t);
    const faults = [
      [/307/, (_, response) => response.writeHead(307, { Location: `${elsewhere.url}/ids` }).end()],
      [/did not make the imported object/, ({ names }, response) => response.end(JSON.stringify({ names: names.map(() => b), ids: [null] }))],
      [/timed out/, () => true],
    ];
    for (const [place, [reason, intercept]] of faults.entries()) {
      const from = server.output.length;
      relay.intercept = intercept;
      await assert.rejects(act(server, "byName", "a"), DOUBT);
      await server.waitFor(reason, { from });
      await assert.rejects(act(server, "byName", "never asked"), DOUBT);
      assert.equal((await act(server, "byId", a)).who, "a");
      relay.intercept = undefined;
      await until(() => act(server, "ids", [`mended ${place}`]).catch(() => false));
    }
    assert.equal((await act(server, "byName", "a")).who, "a");
    assert.ok(!relay.asked().includes("never asked"));
    assert.deepEqual(elsewhere.questions, []);
  });

  it("waiting for the Worker is not CPU time, and ends when every object is named", async (t) => {
    const [project, relay] = [await newApp(t), await original.relay(t)];
    await importRooms(project, { [a]: { who: "a" } });
    relay.intercept = () => new Promise((resolve) => setTimeout(resolve, 400));
    let server = await project.serve(["--cpu-ms", "500"], { env: relay.env });
    const [first, second, later, other] = await act(server, "ids", ["b", "a", "c", "other"]);
    assert.deepEqual([first, second], [b, a]);
    assert.notEqual(later, c);
    assert.deepEqual(relay.asked(), ["b", "a"]);
    await server.stop();

    await importRooms(project, { [c]: { who: "c" } });
    server = await project.serve([], { env: original.env });
    await assert.rejects(act(server, "byName", "c"), /in use here before its object was imported/);
    assert.deepEqual(await act(server, "ids", ["other"]), [other]);
    await server.stop();
    const { code, output } = await project.run(["import", "names"], { env: original.env });
    assert.equal(code, 1);
    assert.match(output, new RegExp(`"c" already leads to the object ${later}`));
    await succeed(project, ["import", "names", "--force"], original.env);
    assert.equal((await act(await project.serve(), "byName", "c")).who, "c");
  });

  it("a file of names means the same however it was saved, or is refused with its line", async (t) => {
    const [project, relay] = [await newApp(t), await original.relay(t)];
    await importRooms(project, { [a]: { who: "a" }, [b]: { who: "b" }, [c]: { who: "c" } });
    const read = (text, ...args) => {
      project.write({ "names.txt": text });
      relay.questions.length = 0;
      return project.run(["import", "names", "names.txt", ...args], { env: relay.env });
    };
    const asked = async (text, ...args) => {
      const { code, output } = await read(text, "--dry-run", ...args);
      assert.equal(code, 0, output);
      return relay.asked();
    };
    for (const text of ["a b\né\n", "\uFEFFa b\r\né", "a b\ré\r", "\na b\r\n \t\r\uFEFFé\n\n"]) assert.deepEqual(await asked(text), ["a b", "é"]);
    assert.deepEqual(await asked(" a \nb"), ["a", " a ", "b"]);
    assert.deepEqual([await asked(" a \n", "--spaces", "trim"), await asked(" a \n", "--spaces", "keep")], [["a"], [" a "]]);

    const refusals = [
      [/"b " has spaces around it/, `${a} wrong\r\n\r${b} b \r\n`, "--pairs"],
      [/For a blank name/, `\n\n${b} \n`, "--pairs"],
      [/not UTF-8/, Buffer.from("a\n\ncafé", "latin1")],
      [/not UTF-8/, "\n\na\0b\0"],
      [/at most 16384 bytes/, `\n\n${"a".repeat(20_000)}`],
    ];
    for (const [cause, ...file] of refusals) {
      const { code, output } = await read(...file);
      assert.equal(code, 1, output);
      assert.match(output, new RegExp(`Line 3 of names.txt: .*${cause.source}`));
    }
    assert.equal((await read(`${a}  a \r \r${b}\tb\r`, "--pairs", "--spaces", "trim")).code, 0);
    assert.equal((await read(`${c} c \n`, "--pairs", "--spaces", "keep")).code, 0);
    assert.deepEqual(await act(await project.serve(), "ids", ["a", "b", "c "]), [a, b, c]);
  });

  it("names come from a list, from pairs and from the data, and the rest is declared unique", async (t) => {
    const project = await newApp(t);
    const [own, listed] = await original.act("ids", ["keeps its name ☃", "in a directory"]);
    const rooms = { [a]: {}, [b]: {}, [own]: { __ps_name: "keeps its name ☃" }, [listed]: {}, [unique]: { rooms: [{ title: "in a directory" }] } };
    await importRooms(project, rooms, [], { alarmMs: 1000 });
    project.write({ "names.txt": "\uFEFFa\r\n\r\nc\r\n", "pairs.txt": `${b} b\n${"1".repeat(64)} other\n`, "bad.txt": `\n${b},"b"\n` });
    const names = async (args, env) => JSON.parse(/^\{$[^]*^\}$/m.exec(await succeed(project, ["import", "names", "--json", ...args], env))[0]).classes;
    assert.deepEqual(await names(["names.txt", "--dry-run"], original.env), [{ class: "test/Room", named: 1, unnamed: 4 }]);
    assert.deepEqual(await names(["names.txt"], original.env), [{ class: "test/Room", named: 1, unnamed: 4 }]);
    assert.match((await project.run(["import", "names", "--pairs", "bad.txt"])).output, /Line 2 of bad.txt/);
    assert.deepEqual(await names(["--pairs", "pairs.txt"]), [{ class: "test/Room", named: 1, unnamed: 3 }]);
    assert.deepEqual(await names([], original.env), [{ class: "test/Room", named: 2, unnamed: 1 }]);

    const refused = await project.run(["import", "finish"]);
    assert.equal(refused.code, 1);
    assert.match(refused.output, new RegExp(`1 unnamed\\s+${unique}[^]*--force`));
    await succeed(project, ["import", "finish", "--force"]);
    let server = await project.serve();
    assert.deepEqual(await act(server, "ids", ["a", "b", "c", "keeps its name ☃", "in a directory"]), [a, b, c, own, listed]);
    assert.equal(await until(async () => (await act(server, "byId", a)).wokeAs), "a");
    assert.equal(await act(server, "count", "new"), 1);
    const [used, unused] = [await original.act("unique"), await original.act("unique")];
    assert.deepEqual(await act(server, "byId", used), { id: used });
    await server.stop();

    await succeed(project, ["import", "finish", "--strict-ids"]);
    server = await project.serve();
    assert.equal(await act(server, "count", "new"), 2);
    assert.deepEqual(await act(server, "byId", used), { id: used });
    await assert.rejects(act(server, "byId", unused), /not valid for this namespace/);
  });

  it("a class that is in use takes unnamed objects only by force", async (t) => {
    const project = await newApp(t);
    const server = await project.serve();
    await act(server, "count", "mine");
    await server.stop("SIGKILL");
    await assert.rejects(importRooms(project, { [a]: {} }), /already has objects here/);
    await importRooms(project, { [a]: {} }, ["--force"]);
  });

  it("the secret goes over HTTPS only to a Worker whose certificate is trusted", async (t) => {
    const project = await newApp(t);
    const relay = await original.relay(t, certifyLocalhost(project));
    await importRooms(project, { [a]: { who: "a" } });
    const wary = await project.serve([], { env: relay.env });
    await assert.rejects(act(wary, "byName", "a"), DOUBT);
    await wary.waitFor(/certificate/);
    await wary.stop();
    assert.deepEqual(relay.questions, []);
    const server = await project.serve([], { env: { ...relay.env, SSL_CERT_FILE: project.path("authority.pem") } });
    assert.equal((await act(server, "byName", "a")).who, "a");
  });

  it("an export of a running server restores the ids, the names and the doubt", async (t) => {
    const [project, restored] = [await newApp(t), await newApp(t)];
    await importRooms(project, { [a]: { who: "a" }, [b]: { who: "b" } });
    assert.deepEqual(await act(await project.serve([], { env: original.env }), "ids", ["a", "c"]), [a, c]);
    await succeed(project, ["export", restored.path("backup")]);
    await succeed(restored, ["import", "wrangler", "backup"]);
    const server = await restored.serve();
    assert.deepEqual(await act(server, "byName", "a"), { id: a, name: "a", who: "a" });
    assert.deepEqual(await act(server, "ids", ["c"]), [c]);
    await assert.rejects(act(server, "byName", "b"), DOUBT);
  });

  for (const kind of KINDS) {
    it(`threads and nodes agree on new names while the last object is being named, on ${kind}`, async (t) => {
      const project = await newApp(t);
      const cluster = await Cluster.create(t, project, kind);
      await importRooms(project, { [a]: { count: 100 }, [b]: {} });
      await succeed(project, ["store", "copy", ".solid-workerd", cluster.database.url]);
      project.write({ "pairs.txt": `${b} b` });
      await succeed(project, ["import", "names", "--pairs", "pairs.txt", "--store", cluster.database.url]);
      const nodes = await Promise.all(["one", "two"].map((name) => cluster.start(name, [], { env: original.env })));
      const names = Array.from({ length: 16 }, (_, place) => `name ${place}`);
      const orders = [names, names, names.toSpliced(8, 0, "a"), names.toReversed()];
      const views = await Promise.all(orders.map(async (order, place) => {
        const ids = await act(nodes[place % 2], "ids", order);
        return names.map((name) => ids[order.indexOf(name)]);
      }));
      for (const view of views) assert.deepEqual(view, views[0]);
      const counts = await Promise.all([...nodes, ...nodes].map((node) => act(node, "count", "a")));
      assert.deepEqual(counts.sort(), [101, 102, 103, 104]);
      await nodes[0].stop("SIGKILL");
      assert.deepEqual(await act(await cluster.start("three", ["--no-objects"]), "ids", [...names, "a", "b"]), [...views[0], a, b]);
    });
  }
  await Promise.all(tests);
});
