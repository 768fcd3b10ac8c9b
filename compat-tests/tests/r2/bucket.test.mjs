// `--bodies`, against a real S3-compatible server.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBucket } from "../../lib/bucket.mjs";
import { Cluster } from "../../lib/cluster.mjs";
import { until } from "../../lib/project.mjs";
import { TcpProxy } from "../../lib/proxy.mjs";
import { beginPut, call, md5At, md5Of, MIB, newProject, piecesOf, put } from "./fixture.mjs";

const [STATE, BODIES] = [["--persist-to", "state"], ["--bodies", "s3://bodies/shop"]];
const { env: direct, port, namesUnder } = await startBucket();
const extentsUnder = async (prefix) => (await namesUnder(prefix)).filter((name) => !name.startsWith("store-")).length;

test("new bodies go to the bucket, survive a crash and leave it when deleted, and earlier ones stay readable", async (t) => {
  const project = newProject(t);
  const proxy = await TcpProxy.to(port);
  t.after(() => proxy.close());
  const env = { ...direct, AWS_ENDPOINT_URL: `http://127.0.0.1:${proxy.port}` };
  const extents = () => extentsUnder("shop");
  let server = await project.serve(STATE);
  const earlier = await put(server, "earlier", MIB);
  await server.stop();

  server = await project.serve([...STATE, ...BODIES], { env });
  const [small, large] = [await put(server, "small", 1000), await put(server, "large", 9 * MIB)];
  assert.equal(await extents(), 3);
  await server.kill();

  server = await project.serve([...STATE, ...BODIES], { env });
  assert.deepEqual([await md5At(server, "earlier"), await md5At(server, "small"), await md5At(server, "large")], [earlier, small, large]);
  const across = Buffer.concat([...piecesOf("large", 9 * MIB)]).subarray(4 * MIB - 3, 8 * MIB + 3);
  assert.equal(await md5At(server, "large", { range: `bytes=${4 * MIB - 3}-${8 * MIB + 2}` }), await md5Of([across]));
  const kept = await put(server, "kept", MIB);
  await call(server, "delete", ["large", "earlier"]);
  await until(async () => (await extents()) === 1);

  proxy.close();
  await assert.rejects(put(server, "kept", 2 * MIB), /The bucket for large bodies failed/);
  await assert.rejects(md5At(server, "kept"));
  assert.equal((await call(server, "head", "kept")).etag, kept);
});

test("a cluster's bodies in the bucket outlast the loss of each node and its disk, and an overwrite that was cut short", async (t) => {
  const args = ["--lease-ms", "1500", "--bodies", "s3://bodies/cluster"];
  const cluster = await Cluster.create(t, newProject(t), "postgres", { args });
  const start = (name) => cluster.start(name, [], { env: direct });
  const nodes = await Promise.all(["a", "b"].map(start));
  const tags = { a: await put(nodes[0], "a", 5 * MIB), b: await put(nodes[1], "b", MIB) };
  assert.equal(await extentsUnder("cluster"), 3);

  // One of the two has the R2 bucket's object when it dies.
  for (const [lost, next] of [["a", "b"], ["b", "a"]]) {
    const before = await extentsUnder("cluster");
    await beginPut(cluster.nodes[lost], lost, 40 * MIB, 9 * MIB);
    await until(async () => (await extentsUnder("cluster")) > before);
    await cluster.nodes[lost].kill();
    cluster.wipe(lost);
    const survivor = cluster.nodes[next];
    await until(() => call(survivor, "head", "a").catch(() => {}));
    tags[`after-${lost}`] = await put(survivor, `after-${lost}`, MIB);
    await start(lost);
    for (const node of Object.values(cluster.nodes)) {
      for (const [key, tag] of Object.entries(tags)) assert.equal(await md5At(node, key), tag, `${key} through ${node.name}`);
    }
  }

  const before = await extentsUnder("cluster");
  await call(cluster.nodes.a, "delete", Object.keys(tags));
  await until(async () => (await extentsUnder("cluster")) <= before - 5);
});

test("a state that has used a bucket starts only with that bucket, and no error shows a secret", async (t) => {
  const project = newProject(t);
  const env = direct;
  const refusal = async (state, flags, changes) => {
    const { code, output } = await project.run(["dev", "--port", "0", "--persist-to", state, ...flags], { env: { ...env, ...changes } });
    assert.equal(code, 1, output);
    assert.doesNotMatch(output, /hunter2|test-secret-key/);
    return output;
  };
  assert.match(await refusal("state", BODIES, { AWS_SECRET_ACCESS_KEY: "hunter2", AWS_SESSION_TOKEN: "hunter2" }), /Cannot use the bucket.*403/s);
  assert.match(await refusal("state", ["--bodies", "s3://absent"]), /Cannot use the bucket.*AccessDenied/s);
  assert.match(await refusal("state", ["--bodies", "s3://id:hunter2@bodies"]), /must be s3:\/\/BUCKET/);
  await (await project.dev(STATE)).stop();

  await (await project.dev([...STATE, "--bodies", "s3://bodies/second"], { env })).stop();
  assert.equal((await project.run(["store", "copy", "state", "copy"])).code, 0);
  for (const state of ["state", "copy"]) {
    assert.match(await refusal(state, []), /keeps large bodies in s3:\/\/bodies\/second\. Start it with --bodies/);
    assert.match(await refusal(state, ["--bodies", "s3://bodies/other"]), /does not hold this state's bodies/);
  }
});
