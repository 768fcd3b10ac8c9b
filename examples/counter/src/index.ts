import { DurableObject } from "cloudflare:workers";

interface Env {
  COUNTER: DurableObjectNamespace<Counter>;
}

export class Counter extends DurableObject<Env> {
  value(): number {
    return this.ctx.storage.kv.get<number>("value") ?? 0;
  }

  // An object runs one call at a time, and its reply waits until the write is durable.
  increment(): number {
    const value = this.value() + 1;
    this.ctx.storage.kv.put("value", value);
    return value;
  }
}

export default {
  async fetch(request, env): Promise<Response> {
    const name = new URL(request.url).pathname.slice(1);
    if (name === "") return new Response("POST /<name> adds one to a counter, and GET /<name> reads it.\n");

    const counter = env.COUNTER.getByName(name);
    switch (request.method) {
      case "GET":
        return Response.json({ name, value: await counter.value() });
      case "POST":
        return Response.json({ name, value: await counter.increment() });
      default:
        return new Response(null, { status: 405, headers: { allow: "GET, POST" } });
    }
  },
} satisfies ExportedHandler<Env>;
