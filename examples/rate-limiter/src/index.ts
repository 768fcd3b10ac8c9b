import { DurableObject } from "cloudflare:workers";

interface Env {
  BUCKET: DurableObjectNamespace<Bucket>;
  // Numbers in the configuration, text when they come from `--var` or `.dev.vars`.
  BURST: number | string;
  REQUESTS_PER_MINUTE: number | string;
}

type Verdict = { allowed: true; remaining: number } | { allowed: false; retryAfterMs: number };

/** One client's token bucket. It stores a single value: the time at which the bucket will be full again. */
export class Bucket extends DurableObject<Env> {
  take(): Verdict {
    const msPerToken = Math.ceil(60_000 / Number(this.env.REQUESTS_PER_MINUTE));
    const capacityMs = Number(this.env.BURST) * msPerToken;
    const now = Date.now();

    const fullAt = Math.max(this.ctx.storage.kv.get<number>("fullAt") ?? 0, now) + msPerToken;
    const spareMs = now + capacityMs - fullAt;
    if (spareMs < 0) return { allowed: false, retryAfterMs: -spareMs };

    this.ctx.storage.kv.put("fullAt", fullAt);
    return { allowed: true, remaining: Math.floor(spareMs / msPerToken) };
  }
}

export default {
  async fetch(request, env): Promise<Response> {
    const key = request.headers.get("x-api-key");
    if (!key) return new Response("Send an X-API-Key header. Each key has its own limit.\n", { status: 401 });

    const verdict = await env.BUCKET.getByName(key).take();
    if (!verdict.allowed) {
      const headers = { "retry-after": String(Math.ceil(verdict.retryAfterMs / 1000)) };
      return new Response("Too many requests.\n", { status: 429, headers });
    }
    return new Response("Hello!\n", { headers: { "ratelimit-remaining": String(verdict.remaining) } });
  },
} satisfies ExportedHandler<Env>;
