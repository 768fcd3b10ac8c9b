import { DurableObject } from "cloudflare:workers";
import { greeting } from "./greeting.js";

export const received = [];

export class Counter extends DurableObject {
  calls = 0;

  async add() {
    const count = ((await this.ctx.storage.get("count")) ?? 0) + 1;
    await this.ctx.storage.put("count", count);
    return { count, calls: ++this.calls };
  }

  addInFacet() {
    return this.ctx.facets.get("part", () => ({ class: this.ctx.exports.Counter })).add();
  }

  async alarm() {
    await this.ctx.storage.put("rang", true);
  }
}

export default {
  async fetch(request, env, ctx) {
    const { pathname } = new URL(request.url);
    if (pathname === "/later") ctx.waitUntil(scheduler.wait(50).then(() => env.KV.put("later", "done")));
    if (pathname === "/upstream") return fetch("https://upstream.test/price");
    if (pathname === "/import") return new Response((await import("./late.js")).default);
    if (pathname === "/log") console.log("logged by a handler");
    return new Response(greeting());
  },

  queue({ messages }) {
    received.push(...messages.map(({ body }) => body));
  },
};
