// The Worker of scale.mjs. A path is /<method>/<first object>/<how many objects>/<argument>.
import { DurableObject } from "cloudflare:workers";

const ROW_BYTES = 100_000;
const ROWS_PER_MB = 1_000_000 / ROW_BYTES;
const fillerOf = (row) => (row % 255) + 1;

export class Item extends DurableObject {
  #sql = this.ctx.storage.sql;
  #kv = this.ctx.storage.kv;
  #hasAccepted = false;

  count() {
    return this.#kv.get("count") ?? 0;
  }

  add() {
    this.#kv.put("count", this.count() + 1);
    return 1;
  }

  async wakeAt(timeMs) {
    await this.ctx.storage.setAlarm(timeMs);
    return 1;
  }

  alarm() {
    this.add();
    this.#kv.put("ranAt", Date.now());
  }

  ranAt() {
    return this.#kv.get("ranAt");
  }

  async hasRunOnce(dueMs) {
    return Number(this.count() === 1 && this.ranAt() >= dueMs && (await this.ctx.storage.getAlarm()) === null);
  }

  fill(megabytes) {
    this.#sql.exec("CREATE TABLE IF NOT EXISTS rows (id INTEGER PRIMARY KEY, bytes BLOB)");
    const { last } = this.#sql.exec("SELECT coalesce(max(id), 0) AS last FROM rows").one();
    const bytes = new Uint8Array(ROW_BYTES);
    for (let id = last + 1; id <= last + megabytes * ROWS_PER_MB; id++) {
      this.#sql.exec("INSERT INTO rows VALUES (?, ?)", id, bytes.fill(fillerOf(id)));
    }
    return 1;
  }

  intactMegabytes() {
    const expected = new Uint8Array(ROW_BYTES);
    let intact = 0;
    for (const { id, bytes } of this.#sql.exec("SELECT * FROM rows")) {
      if (crypto.subtle.timingSafeEqual(bytes, expected.fill(fillerOf(id)))) intact++;
    }
    return intact / ROWS_PER_MB;
  }

  fetch(request) {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    server.serializeAttachment(Number(request.url.split("/").at(-1)));
    this.#hasAccepted = true;
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket) {
    socket.send(JSON.stringify({ number: socket.deserializeAttachment(), hasSlept: !this.#hasAccepted }));
  }
}

export default {
  async fetch(request, env) {
    const [, method, ...numbers] = new URL(request.url).pathname.split("/");
    const [first, count, argument] = numbers.map(Number);
    const item = (index) => env.Item.getByName(String(first + index));
    if (method === "join") return item(0).fetch(request);
    return Response.json(await Promise.all(Array.from({ length: count }, (_, index) => item(index)[method](argument))));
  },
};
