import assert from "node:assert/strict";
import { test } from "node:test";
import { config } from "../../lib/project.mjs";
import { call, newProject } from "./fixture.mjs";

test("pages of any size add up to what a plain filter of the keys gives", async (t) => {
  let seed = 1;
  const below = (bound) => (seed = (seed * 48271) % 2147483647) % bound;
  const text = (maxLength) => Array.from({ length: below(maxLength + 1) }, () => ["a", "b", "/", "\0", "\uffff", "🌍"][below(6)]).join("");
  const order = (left, right) => Buffer.compare(Buffer.from(left), Buffer.from(right));
  const keys = [...new Set(Array.from({ length: 300 }, () => text(5)))].sort(order);
  const server = await newProject(t).dev();
  await server.json("/?fill", { method: "POST", body: JSON.stringify(keys) });

  for (let i = 0; i < 60; i++) {
    const options = { prefix: text(1), delimiter: text(2), startAfter: below(2) ? text(3) : undefined, limit: 5 + below(60) };
    const { prefix, delimiter, startAfter } = options;
    const [wanted, got] = [{ keys: [], prefixes: [] }, { keys: [], prefixes: [] }];
    for (const key of keys.filter((it) => it.startsWith(prefix) && (startAfter === undefined || order(it, startAfter) > 0))) {
      const at = delimiter ? key.indexOf(delimiter, prefix.length) : -1;
      const group = key.slice(0, at + delimiter.length);
      if (at < 0) wanted.keys.push(key);
      else if (!wanted.prefixes.includes(group)) wanted.prefixes.push(group);
    }
    for (let page = { truncated: true }; page.truncated; ) {
      page = await call(server, "list", { ...options, cursor: page.cursor });
      got.keys.push(...page.objects.map(({ key }) => key));
      got.prefixes.push(...page.delimitedPrefixes);
    }
    assert.deepEqual(got, wanted, JSON.stringify(options));
  }
});

test("a bucket's name is checked as Wrangler checks it", async (t) => {
  const { code, output } = await newProject(t, [{ binding: "B", bucket_name: "My_Files" }, { bucket_name: "files" }]).run(["dev", "--port", "0"]);
  assert.equal(code, 1);
  assert.match(output, /"My_Files" is not a valid bucket name/);
  assert.match(output, /r2_buckets\[1\]/);
});

test("only dev uses the preview bucket", async (t) => {
  const project = newProject(t, [{ binding: "B", bucket_name: "live", preview_bucket_name: "preview" }]);
  const dev = await project.dev();
  await call(dev, "put", "a", "x");
  await dev.stop();
  project.write({ "wrangler.json": config([], { r2_buckets: [{ binding: "B", bucket_name: "preview", preview_bucket_name: "other" }] }) });
  assert.equal((await call(await project.serve(), "head", "a")).size, 1);
});

test("dev says that a customer's key has no effect", async (t) => {
  const server = await newProject(t).dev();
  await call(server, "put", "a", "x", { ssecKey: "ab".repeat(32) });
  await server.waitFor(/ssecKey has no effect/);
});
