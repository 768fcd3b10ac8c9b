import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import { config, Project } from "../lib/project.mjs";

/** A project whose Worker answers with what `body` returns, as JSON. */
function answering(t, body, overrides) {
  return new Project(t, {
    "wrangler.json": config([], overrides),
    "src/index.ts": `
      let seed = 1;
      const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
      async function run(request) { ${body} }
      export default { async fetch(request) { return Response.json((await run(request)) ?? null); } };`,
  });
}

test("console formats values as Node does, and shows the API's objects", async (t) => {
  const body = `console.log("%s=%d", "n", 1, { text: "a", deep: [[[1]]] }, new Blob(["ab"]), new URLSearchParams("a=1"));`;
  const server = await answering(t, body).dev();
  await server.text("/");
  await server.waitFor(/n=1/);
  const line = "n=1 { text: 'a', deep: [ [ [Array] ] ] } Blob { size: 2, type: '' } URLSearchParams(1) { 'a' => '1' }";
  assert.ok(server.output.includes(line), server.output);
});

test("an unknown compatibility flag is named", async (t) => {
  const server = answering(t, "", { compatibility_flags: ["no_such_flag"] }).spawn(["dev", "--port", "0"]);
  await server.waitFor(/No such compatibility flag: no_such_flag/);
});

test("a compatibility flag that has no effect here is named", async (t) => {
  const server = await answering(t, "", { compatibility_flags: ["url_original"] }).dev();
  await server.waitFor(/url_original is not supported/);
});

test("an EventSource reconnects with the last event's id", async (t) => {
  const origin = http.createServer((request, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`retry: 1\nid: 7\ndata: after ${request.headers["last-event-id"] ?? "nothing"}\n\n`);
  });
  await once(origin.listen(0, "127.0.0.1"), "listening");
  t.after(() => origin.close().closeAllConnections());
  const server = await answering(t, `
    const source = new EventSource("http://127.0.0.1:${origin.address().port}/");
    const seen = [];
    await new Promise((resolve) => (source.onmessage = ({ data }) => void (seen.push(data) === 2 && resolve())));
    source.close();
    return seen;`).dev();
  assert.deepEqual(await server.json("/"), ["after nothing", "after 7"]);
});

test("random forms survive encoding and parsing", async (t) => {
  const server = await answering(t, String.raw`
    const pick = (pieces, count) => Array.from({ length: count }, () => pieces[random(pieces.length)]).join("");
    const name = () => pick(["a", "é", ";", " ", "=", "\\x"], 1 + random(4));
    const content = () => pick(["\r", "\n", "--", "a", "房", '"'], random(12));
    const list = (form) => Promise.all([...form].map(async ([key, value]) => [key, value.name, await new Response(value).text()]));
    const pairs = [];
    for (let round = 0; round < 200; round++) {
      const form = new FormData();
      for (let left = random(5); left > 0; left--) form.append(name(), random(2) ? content() : new File([content()], name()));
      pairs.push([await list(await new Response(form).formData()), await list(form)]);
    }
    return pairs;`).dev();
  for (const [parsed, sent] of await server.json("/")) assert.deepEqual(parsed, sent);
});

test("a URL parses the same with and without a base that it does not need", async (t) => {
  const server = await answering(t, `
    const pick = (pieces) => pieces[random(pieces.length)];
    const some = (pieces) => Array.from({ length: 1 + random(3) }, () => pick(pieces)).join("");
    return Array.from({ length: 3000 }, () => {
      const host = some(["a", "a", "1", "-", ".", "xn--", "0x", "A", "127.0.0.1"]);
      const port = pick(["", "", ":80", ":443", ":8787", ":080", ":65536", ":"]);
      const text = pick(["http://", "https://"]) + host + port + "/" + some(["/", "a", ".", "%2e", "%", "'", "?", "@"]);
      return [text, URL.parse(text), URL.parse(text, "about:blank")];
    });`).dev();
  for (const [text, alone, based] of await server.json("/")) assert.equal(alone, based, text);
});

test("text decodes the same however its bytes are split", async (t) => {
  const server = await answering(t, `
    const pieces = [[65], [0xef, 0xbb, 0xbf], [0xe2, 0x82, 0xac], [0xf0, 0x9f, 0x98, 0x80], [0xe2], [0x80]];
    const decoder = new TextDecoder();
    return Array.from({ length: 1000 }, () => {
      const bytes = new Uint8Array(Array.from({ length: random(6) }, () => pieces[random(pieces.length)]).flat());
      let text = "";
      for (let at = 0; at < bytes.length; ) text += decoder.decode(bytes.subarray(at, (at += random(4))), { stream: true });
      return [[...bytes], text + decoder.decode()];
    });`).dev();
  for (const [bytes, text] of await server.json("/")) assert.equal(text, new TextDecoder().decode(new Uint8Array(bytes)));
});

test("bytes arrive whole and in order, however they are supplied, routed and read", async (t) => {
  const server = await answering(t, `
    function supply(data) {
      let at = 0;
      return new ReadableStream({
        type: "bytes",
        async pull(controller) {
          if (random(2)) await null;
          if (at === data.length) return controller.close();
          const request = random(2) ? controller.byobRequest : null;
          const piece = data.slice(at, at + Math.min(1 + random(6000), request?.view.length ?? Infinity));
          at += piece.length;
          if (!request) return controller.enqueue(piece);
          request.view.set(piece);
          request.respond(piece.length);
        },
      }, { highWaterMark: random(2) * 5000 });
    }
    const routes = [
      (stream) => stream,
      (stream) => stream.tee()[random(2)],
      (stream) => stream.pipeThrough(new TransformStream()).pipeThrough(new IdentityTransformStream()),
      (stream) => stream.pipeThrough(new CompressionStream("gzip")).pipeThrough(new DecompressionStream("gzip")),
    ];
    const failures = [];
    for (let round = 0; round < 120; round++) {
      const data = Uint8Array.from({ length: 4 * random(4000) }, () => random(256));
      const stream = routes[random(routes.length)](routes[random(routes.length)](supply(data)));
      const parts = [];
      for (let done = false; !done; ) {
        const View = [undefined, Uint8Array, Uint32Array][random(3)];
        const reader = stream.getReader(View && { mode: "byob" });
        // Wide reads begin only on a whole element, so that none is split at the end.
        const Aligned = new Blob(parts).size % 4 ? Uint8Array : View;
        const length = 1 + random(900);
        const result = await (View ? reader.readAtLeast(1 + random(length), new Aligned(length)) : reader.read());
        reader.releaseLock();
        done = result.done;
        if (!done) parts.push(result.value);
      }
      if ((await new Blob(parts).bytes()).join() !== data.join()) failures.push(round);
    }
    return failures;`).dev();
  assert.deepEqual(await server.json("/"), []);
});

test("a date's JSON is its ISO text, on every kind of day", async (t) => {
  const body = `
    const DAY_MS = 86400000, END_MS = Date.UTC(10000);
    const times = [-8.64e15, -1, 0, END_MS - 1, END_MS, 8.64e15];
    for (let day = 0; day < 160000; day++) times.push(day * DAY_MS + [0, DAY_MS - 1, random(DAY_MS)][day % 3]);
    for (let i = 0; i < 20000; i++) times.push(random(END_MS / DAY_MS) * DAY_MS + random(DAY_MS));
    return times.filter((time) => new Date(time).toJSON() !== new Date(time).toISOString());`;
  assert.deepEqual(await (await answering(t, body).dev()).json("/"), []);
});

test("Date's toJSON treats odd dates and other receivers as Node's does", async (t) => {
  function describe() {
    const { toJSON } = Date.prototype;
    const dateWith = (key, value) => Object.defineProperty(new Date(5), key, { value });
    const receivers = [
      new Date(NaN), new (class extends Date {})(7), Object.create(Date.prototype), new Proxy(new Date(5), {}),
      dateWith("toISOString", () => "own"), dateWith("toISOString", 1), dateWith("valueOf", () => NaN), dateWith(Symbol.toPrimitive, () => Infinity),
      { toISOString: () => 1 }, null, undefined, 5, "text",
    ];
    const outcome = (work) => {
      try {
        return work();
      } catch (error) {
        return String(error);
      }
    };
    const shape = [toJSON.name, toJSON.length, "prototype" in toJSON, { ...Object.getOwnPropertyDescriptor(Date.prototype, "toJSON"), value: 0 }];
    return [shape, receivers.map((receiver) => outcome(() => toJSON.call(receiver)))];
  }
  assert.deepEqual(await (await answering(t, `return (${describe})();`).dev()).json("/"), describe());
});
