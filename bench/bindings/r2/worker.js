const METADATA = { httpMetadata: { contentType: "image/png", cacheControl: "max-age=60" }, customMetadata: { owner: "a user", album: "an album" } };
/** More than stays in memory. */
const LARGE_OBJECTS = 8;
let [puts, gets] = [0, 0];

const routes = {
  "/": () => "",
  async "/fill"(files) {
    for (let folder = 0; folder < 20; folder++) await Promise.all(Array.from({ length: 100 }, (_, i) => files.put(`tree/${folder}/${i}`, "x", METADATA)));
    await files.put("small", new Uint8Array(1000));
    const large = new Uint8Array(10_000_000).map((_, i) => i * 31);
    for (let i = 0; i < LARGE_OBJECTS; i++) await files.put(`large/${i}`, large);
  },
  "/put": async (files, request) => (await files.put(`put/${puts++ % 20}`, request.body)).etag,
  "/small": async (files) => (await files.get("small")).body,
  "/large": async (files) => (await files.get("large/0")).body,
  "/each-large": async (files) => (await files.get(`large/${gets++ % LARGE_OBJECTS}`)).body,
  "/list": async (files) => `${(await files.list({ prefix: "tree/" })).objects.length}`,
  "/list-json": async (files) => `${JSON.stringify(await files.list({ prefix: "tree/" })).length}`,
  "/list-metadata": async (files) => `${(await files.list({ prefix: "tree/", limit: 100, include: ["httpMetadata", "customMetadata"] })).objects.length}`,
  "/folders": async (files) => `${(await files.list({ prefix: "tree/", delimiter: "/" })).delimitedPrefixes.length}`,
};

export default { fetch: async (request, env) => new Response(await routes[new URL(request.url).pathname](env.FILES, request)) };
