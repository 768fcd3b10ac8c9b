const KEYS = 1000;
const SMALL = "x".repeat(200);
const LARGE_BYTES = 5_000_000;
const FRESH = { headers: { "cache-control": "max-age=3600" } };
const anyKey = () => `key/${Math.floor(Math.random() * KEYS)}`;
const urlOf = (key) => `https://example.com/${key}`;

const routes = {
  "/": () => "ok",
  async "/prepare"(KV) {
    for (let i = 0; i < KEYS; i += 50) await Promise.all(Array.from({ length: 50 }, (_, j) => KV.put(`key/${i + j}`, SMALL, { metadata: { i } })));
    await KV.put("large", new Uint8Array(LARGE_BYTES).fill(1));
    await caches.default.put(urlOf("small"), new Response(SMALL, FRESH));
    await caches.default.put(urlOf("large"), new Response(new Uint8Array(LARGE_BYTES).fill(1), FRESH));
  },
  "/get": async (KV) => (await KV.get(anyKey())).toString(),
  "/put": (KV) => KV.put(`written/${anyKey()}`, SMALL),
  "/list": async (KV) => `${(await KV.list({ prefix: "key/" })).keys.length}`,
  "/get-large": (KV) => KV.get("large", "stream"),
  "/put-large": (KV, request) => KV.put("upload", request.body),
  "/match": async () => (await caches.default.match(urlOf("small"))).body,
  "/match-large": async () => (await caches.default.match(urlOf("large"))).body,
  "/store": () => caches.default.put(urlOf(anyKey()), new Response(SMALL, FRESH)),
};

export default {
  fetch: async (request, { KV }) => new Response(await routes[new URL(request.url).pathname](KV, request)),
};
