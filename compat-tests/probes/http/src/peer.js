import { DurableObject } from "cloudflare:workers";
import { attempt, sleep } from "../../lib/probe.js";

export const utf8 = (text) => new TextEncoder().encode(text);
export const streamOf = (...chunks) => new ReadableStream({ start(c) { chunks.forEach((chunk) => c.enqueue(chunk)); c.close(); } });

const routes = {
  echo: (request) => new Response(request.body),
  reply: (request, query) => new Response(query.get("body"), JSON.parse(query.get("init"))),
  redirect: (request, query) => new Response(null, { status: Number(query.get("status")), headers: { location: query.get("to") } }),
  loop: () => Response.redirect("http://peer/loop"),
  gzipped: () => new Response(streamOf(utf8("packed")).pipeThrough(new CompressionStream("gzip")), { encodeBody: "manual", headers: { "content-encoding": "gzip" } }),
  nothing: () => {},
  text: () => "text",
  lateNothing: async () => {},
  lateObject: async () => ({}),
  lateText: async () => "text",
  errorResponse: () => Response.error(),
  async usedResponse() { const response = new Response("x"); await response.text(); return response; },
  lockedResponse() { const response = new Response("x"); response.body.getReader(); return response; },
  textChunks: () => new Response(streamOf("text")),
  broken: () => new Response(new ReadableStream({ start: (c) => c.enqueue(utf8("a")), async pull(c) { await sleep(20); c.error(new RangeError("broke")); } })),
  async slow(request, query, log) {
    request.signal.addEventListener("abort", () => log.push(`${request.signal.reason}`));
    await sleep(1000);
    log.push("finished");
    return new Response("late");
  },
  endless: (request, query, log) => new Response(new ReadableStream({
    async pull(c) { await sleep(5); c.enqueue(utf8("a")); },
    cancel: (reason) => void log.push(`cancelled: ${reason}`),
  })),
  readsLate(request, query, log) {
    sleep(50).then(() => attempt(() => request.text())).then((outcome) => log.push(outcome));
    return new Response("early");
  },
  log: (request, query, log) => Response.json(log),
};

async function describe(request) {
  const { method, url, cf, redirect, headers } = request;
  return Response.json({ method, url, cf, redirect, headers: [...headers], body: request.body && await request.text() });
}

/** The far side of a fetch. The path picks what it does; any other path describes the request. */
export class Peer {
  log = [];
  fetch(request) {
    const url = new URL(request.url);
    return (routes[url.pathname.slice(1)] ?? describe)(request, url.searchParams, this.log);
  }
}

export class Relay extends DurableObject {
  echo(value) { return value; }
  async fill(stream, count) {
    const writer = stream.getWriter();
    for (let i = 0; i < count; i++) await writer.write(new Uint8Array(100_000));
    await writer.close();
  }
  abandon(stream) { return stream.abort(new RangeError("no")); }
}
