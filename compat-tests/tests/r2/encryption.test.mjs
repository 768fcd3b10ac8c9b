// `ssecKey` under `serve`. Miniflare ignores it, so no probe can show this.
import assert from "node:assert/strict";
import { createDecipheriv, createHash, createHmac } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { config, Project } from "../../lib/project.mjs";
import { MIB } from "./fixture.mjs";

const WORKER = `
  export default {
    async fetch(request, { B }) {
      const { pathname, searchParams } = new URL(request.url);
      const [key, { id, number, parts, text, ...options }] = [pathname.slice(1), JSON.parse(searchParams.get("options"))];
      if (Array.isArray(options.ssecKey)) options.ssecKey = new Uint8Array(options.ssecKey);
      const steps = {
        put: () => B.put(key, text ?? request.body, options),
        head: () => B.head(key),
        list: () => B.list(),
        delete: () => B.delete(key),
        create: () => B.createMultipartUpload(key, options),
        part: () => B.resumeMultipartUpload(key, id).uploadPart(number, request.body, options),
        complete: () => B.resumeMultipartUpload(key, id).complete(parts),
      };
      try {
        const step = steps[searchParams.get("step")];
        return step ? Response.json((await step()) ?? null) : new Response((await B.get(key, options)).body);
      } catch (error) {
        return new Response(error.message, { status: 400 });
      }
    },
  };`;

const [ssecKey, OTHER_KEY] = ["0123456789abcdef".repeat(4), "ab".repeat(32)];
const SECRET = "a secret that is said again. ";
const hash = (name, bytes) => createHash(name).update(bytes).digest("hex");
const KEY_MD5 = hash("md5", Buffer.from(ssecKey, "hex"));
const newProject = (t) => new Project(t, { "wrangler.json": config([], { r2_buckets: [{ binding: "B", bucket_name: "files" }] }), "src/index.ts": WORKER });
const filesOf = (project) => readdirSync(project.folder, { recursive: true, withFileTypes: true }).filter((it) => it.isFile()).map((it) => join(it.parentPath, it.name));

async function send(server, step, key, options = {}, body = "") {
  const response = await server.fetch(`/${key}?${new URLSearchParams({ step, options: JSON.stringify(options) })}`, { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  return step === "get" ? Buffer.from(await response.arrayBuffer()) : response.json();
}

async function assertReads(server, key, body, ranges) {
  assert.ok(body.equals(await send(server, "get", key, { ssecKey })), key);
  for (const [offset, length] of ranges) {
    const got = await send(server, "get", key, { ssecKey, range: { offset, length } });
    assert.ok(got.equals(body.subarray(offset, offset + length)), `${length} bytes at ${offset} of ${key}`);
  }
}

test("bodies of any size read back in any range after a crash, and neither they nor the key are on disk", async (t) => {
  let seed = 1;
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  const project = newProject(t);
  const server = await project.serve();
  const bodies = [0, 1, 16, 1000, 128 * 1024 + 1, 3 * MIB + 5].map((size) => Buffer.alloc(size, SECRET));
  for (const body of bodies) {
    const { etag, size, ssecKeyMd5, checksums } = await send(server, "put", body.length, { ssecKey, sha256: hash("sha256", body) }, body);
    assert.deepEqual([etag, size, ssecKeyMd5, checksums], [hash("md5", body), body.length, KEY_MD5, { md5: etag, sha256: hash("sha256", body) }]);
  }
  await server.kill();
  for (const file of filesOf(project)) {
    for (const secret of [SECRET, ssecKey, Buffer.from(ssecKey, "hex")]) assert.ok(!readFileSync(file).includes(secret), file);
  }
  const restarted = await project.serve();
  for (const body of bodies) {
    await assertReads(restarted, body.length, body, Array.from({ length: body.length && 5 }, () => [below(body.length), 1 + below(body.length)]));
  }
});

test("only get needs the key, and only for an object that is encrypted", async (t) => {
  const server = await newProject(t).serve();
  await send(server, "put", "a", { ssecKey: [...Buffer.from(ssecKey, "hex")], text: "é" });
  await assertReads(server, "a", Buffer.from("é"), [[1, 1]]);
  await assert.rejects(send(server, "get", "a"), /get: .* ssecKey must be given/);
  await assert.rejects(send(server, "get", "a", { ssecKey: OTHER_KEY }), /get: The ssecKey is not the one/);
  await assert.rejects(send(server, "put", "a", { ssecKey, md5: "0".repeat(32) }, "x"), /did not match/);
  assert.equal((await send(server, "head", "a")).ssecKeyMd5, KEY_MD5);
  assert.equal((await send(server, "list", "")).objects[0].ssecKeyMd5, KEY_MD5);
  await send(server, "put", "a", { ssecKey }, "again");
  await assertReads(server, "a", Buffer.from("again"), []);
  assert.equal((await send(server, "put", "a", {}, "plain")).ssecKeyMd5, undefined);
  await assertReads(server, "a", Buffer.from("plain"), []);
});

test("the parts of an upload share its key, and ranges cross them", async (t) => {
  const server = await newProject(t).serve();
  const partBytes = 5 * MIB + 3;
  const body = Buffer.alloc(2 * partBytes + 100, SECRET);
  const { uploadId: id } = await send(server, "create", "a", { ssecKey });
  await assert.rejects(send(server, "part", "a", { id, number: 1 }, "x"), /ssecKey must be given/);
  await assert.rejects(send(server, "part", "a", { id, number: 1, ssecKey: OTHER_KEY }, "x"), /is not the one/);
  await send(server, "part", "a", { id, number: 1, ssecKey }, "replaced");
  const parts = [];
  for (const i of [2, 0, 1]) parts[i] = await send(server, "part", "a", { id, number: i + 1, ssecKey }, body.subarray(i * partBytes, (i + 1) * partBytes));
  assert.equal((await send(server, "complete", "a", { id, parts })).ssecKeyMd5, KEY_MD5);
  await assertReads(server, "a", body, [[partBytes - 1, 2], [partBytes, 1], [partBytes - 7, partBytes + 20], [2 * partBytes + 99, 1]]);

  const plain = await send(server, "create", "b");
  await assert.rejects(send(server, "part", "b", { id: plain.uploadId, number: 1, ssecKey }, "x"), /created without ssecKey/);
});

test("the stored form is the documented one, with a new nonce for each put", async (t) => {
  const project = newProject(t);
  const server = await project.serve();
  for (const key of ["a", "b", "deleted"]) await send(server, "put", key, { ssecKey }, SECRET);
  await send(server, "delete", "deleted");
  await server.stop();
  using database = new DatabaseSync(filesOf(project).find((file) => /R2Bucket.*\.sqlite$/.test(file)));
  const rows = database.prepare("SELECT nonce, body FROM segments LEFT JOIN objects USING (key)").all();
  const decrypt = ({ nonce, body }) => {
    const key = createHmac("sha256", Buffer.from(ssecKey, "hex")).update(nonce, "hex").digest();
    return createDecipheriv("aes-256-ctr", key, Buffer.alloc(16)).update(body).toString();
  };
  assert.deepEqual(rows.map(decrypt), [SECRET, SECRET]);
  assert.notEqual(rows[0].nonce, rows[1].nonce);
});
