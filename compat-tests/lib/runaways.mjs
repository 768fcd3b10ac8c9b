// A project whose objects loop, crash and burn CPU on request.
import { config, Project } from "./project.mjs";

export const SOURCE = `
import { DurableObject } from "cloudflare:workers";
import { mailboxOf } from "solid:objects";

const starts = {};
const broken = new Set();

export class Thing extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    starts[ctx.id.name] = (starts[ctx.id.name] ?? 0) + 1;
    if (broken.has(ctx.id.name)) throw new Error("no start today");
  }
  get kv() { return this.ctx.storage.kv; }
  note(text) {
    this.kv.put("notes", [...this.notes(), text]);
    console.log("noted", text);
  }
  notes() { return this.kv.get("notes") ?? []; }
  node() { return this.env.NODE; }
  async loop(runs) {
    this.kv.put("left", Number(runs));
    await this.ctx.storage.setAlarm(Date.now());
  }
  left() { return this.kv.get("left"); }
  async alarm() {
    const left = this.left() - 1;
    this.kv.put("left", left);
    if (left > 0) await this.ctx.storage.setAlarm(Date.now());
    else console.log("loop over");
  }
  remind(delayMs) { mailboxOf(this.ctx).setReminder("soon", Date.now() + Number(delayMs), "note", ["reminder"]); }
  tell(name) { mailboxOf(this.ctx).send(this.env.Thing.getByName(name), "note", ["send"], { retry: { attempts: 1 } }); }
  rows(count) {
    const { sql } = this.ctx.storage;
    sql.exec("CREATE TABLE IF NOT EXISTS t (n)");
    for (let n = 0; n < count; n++) sql.exec("INSERT INTO t VALUES (?)", n);
    return sql.exec("SELECT n FROM t").toArray().length;
  }
  burn(steps) {
    let sum = 0;
    for (let step = 0; step < steps; step++) sum += Math.sqrt(step);
    return sum;
  }
  spin() { for (;;); }
  abort() { this.ctx.abort("on purpose"); }
  complain() {
    console.warn("about to fail");
    throw new Error("it failed");
  }
  fetch(request) {
    if (request.headers.get("upgrade") !== "websocket") return new Response("hello");
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }
  webSocketMessage(socket, message) { socket.send(message); }
}
export class Other extends Thing {}

export default {
  async fetch(request, env) {
    const [, className, name, method, argument] = new URL(request.url).pathname.split("/");
    if (method === "starts") return Response.json(starts[name] ?? 0);
    if (method === "break") return Response.json(broken.add(name).size);
    if (method === "mend") return Response.json(broken.delete(name));
    const stub = env[className].getByName(name);
    if (method === "fetch") return stub.fetch(request);
    return Response.json(await stub[method](argument).then((value) => value ?? null, (error) => ({ error: error.message })));
  },
};`;

export function runawayProject(t, budgets) {
  const own = budgets && { "solid-workerd.jsonc": { budgets } };
  return new Project(t, { "wrangler.json": config(["Thing", "Other"]), "src/index.ts": SOURCE, ...own });
}
