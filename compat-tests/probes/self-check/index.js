// No area: the Worker on which `compat --store` tries ordering, fencing and crash recovery.
import { DurableObject } from "cloudflare:workers";

export class Log extends DurableObject {
  async append(entry, delayMs) {
    if (delayMs) await scheduler.wait(delayMs);
    const { entries } = this.read();
    if (!entries.includes(entry)) this.ctx.storage.kv.put("entries", [...entries, entry]);
    return this.read();
  }

  read() {
    return { node: this.env.NODE, entries: this.ctx.storage.kv.get("entries") ?? [] };
  }
}

export default {
  async fetch(request, env) {
    const { pathname, searchParams } = new URL(request.url);
    const [, name, action, argument] = pathname.split("/");
    const log = env.Log.getByName(name);
    if (action === "append") return Response.json(await log.append(argument, Number(searchParams.get("delay_ms"))));
    if (action === "burst") await Promise.all(Array.from({ length: Number(argument) }, (_, i) => log.append(String(i))));
    return Response.json(await log.read());
  },
};
