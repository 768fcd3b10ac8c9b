// Objects to look into. A request's body is `[name, method, ...arguments]`.
import { DurableObject, RpcTarget } from "cloudflare:workers";

export class Part extends DurableObject {
  note(text) {
    this.ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS parts (text); INSERT INTO parts VALUES (?)", text);
  }
}

export class Room extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    console.log(`constructed ${ctx.id.name}`);
    this.cached = ctx.storage.kv.get("has notes") && this.notes();
  }

  note(text) {
    this.ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS notes (text TEXT NOT NULL UNIQUE); INSERT INTO notes VALUES (?)", text);
    this.ctx.storage.kv.put("has notes", true);
    this.cached = this.notes();
    return this.ctx.id.toString();
  }

  notes() {
    return this.ctx.storage.sql.exec("SELECT text FROM notes ORDER BY rowid").toArray().map(({ text }) => text);
  }

  cachedNotes() {
    return this.cached ?? null;
  }

  fill(count) {
    this.ctx.storage.sql.exec("CREATE TABLE filler (bytes)");
    for (let i = 0; i < count; i++) this.ctx.storage.sql.exec("INSERT INTO filler VALUES (randomblob(100000))");
  }

  async putValues() {
    const cycle = { name: "loop" };
    cycle.self = cycle;
    await this.ctx.storage.put({
      "v:bytes": new Uint16Array([1, 256]),
      "v:cycle": cycle,
      "v:map": new Map([[1n, new Set([new Date(0), undefined, NaN])]]),
      "v:plain": { list: [1, "two", null] },
      "v:tricky": { $type: "Map" },
      other: "\u001b[2J",
    });
  }

  noteInFacet(text) {
    return this.ctx.facets.get("part", () => ({ class: this.ctx.exports.Part })).note(text);
  }

  ringIn(delayMs) {
    return this.ctx.storage.setAlarm(Date.now() + delayMs);
  }

  alarm() {
    this.note("rang");
  }

  async stayBusy() {
    setTimeout(() => {}, 600_000);
    this.stub = await this.env.Room.getByName("lender").lend();
    void this.env.Room.getByName("slow").hang().catch(() => {});
  }

  lend() {
    return new RpcTarget();
  }

  hang() {
    return scheduler.wait(600_000);
  }

  /** Rolls back, once the object "gate" has a note. */
  async holdTransaction() {
    await this.ctx.storage.transaction(async (transaction) => {
      this.ctx.storage.sql.exec("INSERT INTO notes VALUES ('never committed')");
      while (!(await this.env.Room.getByName("gate").cachedNotes())) await scheduler.wait(20);
      transaction.rollback();
    });
  }

  fetch(request) {
    const [client, server] = Object.values(new WebSocketPair());
    if (request.url.endsWith("?plain")) server.accept();
    else this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket) {
    socket.send(JSON.stringify(this.cached));
  }
}

export default {
  async fetch(request, env) {
    if (request.method === "GET") return env.Room.getByName(new URL(request.url).pathname.slice(1)).fetch(request);
    const [name, method, ...values] = await request.json();
    return Response.json((await env.Room.getByName(name)[method](...values)) ?? null);
  },
};
