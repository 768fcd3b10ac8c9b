// Seeded checks of how headers are held and how bodies cross ports. Node.js is the model.
import assert from "node:assert/strict";
import { test } from "node:test";
import { config, Project } from "../lib/project.mjs";

function randomBelow(seed) {
  return (bound) => (seed = (seed * 48271) % 2147483647) % bound;
}

/** Names and values that resemble one another, and the separators between them. */
function editHeaders(seed) {
  const below = randomBelow(seed);
  const pick = (choices) => choices[below(choices.length)];
  const headers = new Headers();
  return Array.from({ length: 200 }, () => {
    const name = pick(["a", "A", "a-b", "ab", "b", "Set-Cookie"]);
    const method = pick(["append", "append", "set", "delete", "get", "has"]);
    const result = headers[method](name, pick(["", "1", "a:", " b:2 ", "a, b", "\t"]));
    return [result ?? null, [...headers], headers.getSetCookie()];
  });
}

const WORKER = `
${randomBelow}
${editHeaders}

const HOPS = [
  (request) => new Response(request.body),
  (request) => new Response(request.clone().body),
  (request) => new Response(request.body.pipeThrough(new TransformStream())),
  (request) => new Response(request.body.pipeThrough(new IdentityTransformStream())),
  (request) => new Response(request.body, { headers: { "content-encoding": "gzip" } }),
  (request) => new Response(request.body.pipeThrough(new CompressionStream("gzip")), {
    encodeBody: "manual",
    headers: { "content-encoding": "gzip" },
  }),
  async (request) => new Response(await request.arrayBuffer()),
];

export class Hop {
  fetch(request) { return HOPS[request.headers.get("x-hop")](request); }
}

async function relay(seed, env) {
  const below = randomBelow(seed);
  let sentBytes = 0;
  const chunks = Array.from({ length: below(12) }, () => {
    const chunk = new Uint8Array([0, 1, 4096, 65535, 65536, 262144, 300000][below(7)]);
    for (let i = 0; i < chunk.length; i++) chunk[i] = sentBytes++ % 251;
    return chunk;
  });
  let body = ReadableStream.from(chunks);
  for (let hops = 1 + below(4); hops > 0; hops--) {
    const init = { method: "POST", body, headers: { "x-hop": below(HOPS.length) } };
    ({ body } = await env.Hop.getByName(String(below(2))).fetch("http://hop/", init));
  }
  const received = await new Response(body).bytes();
  return { missingBytes: sentBytes - received.length, firstWrong: received.findIndex((byte, i) => byte !== i % 251) };
}

export default {
  async fetch(request, env) {
    const [, name, seed] = new URL(request.url).pathname.split("/");
    return Response.json(await { editHeaders, relay }[name](Number(seed), env));
  },
};`;

test("random uses of HTTP", async (t) => {
  const server = await new Project(t, { "wrangler.json": config(["Hop"]), "src/index.ts": WORKER }).dev();
  const seeds = Array.from({ length: 40 }, (_, i) => 7919 * (i + 1));

  await t.test("headers follow the standard through any edits", async () => {
    for (const seed of seeds) assert.deepEqual(await server.json(`/editHeaders/${seed}`), editHeaders(seed), `${seed}`);
  });

  await t.test("a body arrives whole through any chain of objects", async () => {
    for (const seed of seeds) {
      assert.deepEqual(await server.json(`/relay/${seed}`), { missingBytes: 0, firstWrong: -1 }, `${seed}`);
    }
  });
});
