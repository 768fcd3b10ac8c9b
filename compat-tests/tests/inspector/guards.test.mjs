// Who gets into the inspector, and its flags.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { inspectorOf, SHOP } from "../../lib/inspector.mjs";
import { SERVE } from "../../lib/launch.mjs";
import { Project } from "../../lib/project.mjs";
import { exchange } from "../../lib/raw-http.mjs";

const TOKEN = "0123456789abcdef-0123456789abcdef";

test("under dev", async (t) => {
  const project = new Project(t, SHOP);
  const server = await project.dev();
  const { url, token } = await inspectorOf(server);
  const { host, port } = new URL(url);
  const authorization = `Bearer ${token}`;
  const ask = (headers, options) => exchange(`${url}/api/about`, { method: "POST", body: "{}", headers, ...options });
  const status = async (headers, options) => (await ask({ authorization, ...headers }, options)).status;

  await t.test("only the printed token opens it, and only as a header", async () => {
    assert.equal(await status({}), 200);
    for (const wrong of ["", "Bearer ", token, `Bearer ${token.slice(1)}`, `${authorization}0`, `Basic ${token}`]) {
      assert.equal(await status({ authorization: wrong }), 401, wrong);
    }
    assert.equal((await ask({ cookie: `token=${token}` }, { path: `/api/about?token=${token}` })).status, 401);
    assert.equal(statSync(project.path(".solid-workerd/inspector-token")).mode & 0o077, 0);
  });

  await t.test("another name for its address is refused, even for the page", async () => {
    for (const name of ["rebound.invalid", "localhost.invalid", "127.0.0.1.invalid"]) {
      assert.equal(await status({ host: `${name}:${port}` }), 403, name);
      assert.equal((await exchange(url, { headers: { host: `${name}:${port}` } })).status, 403, name);
    }
    for (const name of [`127.0.0.1:${port}`, `[::1]:${port}`, "LOCALHOST:1"]) assert.equal(await status({ host: name }), 200, name);
  });

  await t.test("another page is refused, even with the token", async () => {
    assert.equal(await status({ origin: url, "sec-fetch-site": "same-origin" }), 200);
    for (const origin of [server.url, "null", "", "http://other.invalid", `http://${host}.invalid`]) assert.equal(await status({ origin }), 403, origin);
    for (const site of ["same-site", "cross-site", "none"]) assert.equal(await status({ "sec-fetch-site": site }), 403, site);
    const preflight = await ask({ origin: server.url, "access-control-request-method": "POST" }, { method: "OPTIONS", body: undefined });
    assert.deepEqual([preflight.status, preflight.headers["access-control-allow-origin"]], [403, undefined]);
  });

  await t.test("the Worker's own fetch does not get in", async () => {
    const body = JSON.stringify({ url: `${url}/api/about`, init: { method: "POST", body: "{}", headers: { origin: url, "sec-fetch-site": "same-origin" } } });
    assert.equal((await server.fetch("/relay", { method: "POST", body })).status, 401);
  });

  await t.test("calls are POSTs of a bounded JSON object", async () => {
    assert.equal(await status({}, { method: "GET", body: undefined }), 405);
    assert.equal(await status({}, { body: "[]" }), 400);
    assert.equal(await status({}, { body: `${"[".repeat(100_000)}` }), 400);
    assert.equal(await status({}, { body: `{}${" ".repeat(2 ** 20 - 2)}` }), 200);
    assert.equal(await status({}, { body: `{}${" ".repeat(2 ** 20 - 1)}` }), 413);
    assert.equal(await status({}, { path: "/api/queue", body: `{"queue":"unknown"}` }), 404);
  });

  await t.test("the page holds no secret, cannot be framed, and runs only its own script", async () => {
    const { headers, body } = await exchange(url);
    assert.ok(!body.includes(token));
    assert.equal(headers["set-cookie"], undefined);
    assert.equal(headers["x-content-type-options"], "nosniff");
    for (const rule of ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]) assert.ok(headers["content-security-policy"].includes(rule), rule);
    assert.equal((await exchange(url, { path: "/../wrangler.json" })).status, 404);
  });

  await t.test("a second dev gets another port and token, unless it asks for this port or for none", async () => {
    const other = new Project(t, SHOP);
    assert.match((await other.run(["dev", "--port", "0", "--ui-port", port])).output, /Address already in use .* --ui-port/);
    const quiet = await other.dev(["--no-ui"]);
    await quiet.stop();
    assert.doesNotMatch(quiet.output, /Inspector/);
    const second = await inspectorOf(await other.dev());
    assert.ok(second.url !== url && second.token !== token);
  });
});

test("serve has no inspector unless it is asked for, with a token that is long enough", async (t) => {
  const project = new Project(t, { ...SHOP, short: "secret-but-short", token: `\ufeff${TOKEN}\r\n` });
  const refusal = async (...flags) => {
    const { code, output } = await project.run([...SERVE, "--port", "0", ...flags]);
    assert.equal(code, 1, output);
    return output;
  };
  assert.match(await refusal("--ui-port", "0"), /needs a token/);
  assert.match(await refusal("--ui-token-file", "token"), /no inspector without --ui-port/);
  const tooShort = await refusal("--ui-port", "0", "--ui-token-file", "short");
  assert.match(tooShort, /must be 32 to 1024/);
  assert.doesNotMatch(tooShort, /secret-but-short/);

  const env = { SOLID_WORKERD_UI_TOKEN: TOKEN };
  const plain = await project.serve([], { env });
  await plain.stop();
  assert.doesNotMatch(plain.output, /Inspector/);

  for (const [flags, options] of [[["--ui-token-file", "token"]], [[], { env }]]) {
    const server = await project.serve(["--ui-port", "0", "--ui-host", "ops.invalid", ...flags], options);
    const { url, call } = await inspectorOf(server, TOKEN);
    assert.deepEqual((await call("about")).outline.workers, ["shop"]);
    const proxied = (token) => exchange(`${url}/api/about`, { method: "POST", body: "{}", headers: { host: "ops.invalid", origin: "https://ops.invalid", authorization: `Bearer ${token}` } });
    assert.deepEqual([(await proxied(TOKEN)).status, (await proxied("")).status], [200, 401]);
    assert.equal((await server.stop()).code, 0);
    assert.ok(!server.output.includes(TOKEN));
  }
});
