import { DurableObject, RpcTarget } from "cloudflare:workers";

export const sleep = (delayMs) => new Promise((resolve) => setTimeout(resolve, delayMs));

/** Every method but `addInSection` has a race. */
export class Counter extends DurableObject {
  #inMemory = 0;

  async get() {
    return (await this.ctx.storage.get("count")) ?? 0;
  }

  async #addAcross(wait) {
    const count = await this.get();
    await wait();
    await this.ctx.storage.put("count", count + 1);
  }

  addAcrossTimer(delayMs) {
    return this.#addAcross(() => sleep(delayMs));
  }

  addAcrossKv() {
    return this.#addAcross(() => this.env.KV.get("rate"));
  }

  addAtOnce() {
    return this.#addAcross(() => {});
  }

  addInSection() {
    return this.ctx.blockConcurrencyWhile(() => this.addAcrossTimer(2));
  }

  addInMemory() {
    return ++this.#inMemory;
  }

  addByAlarm(delayMs) {
    return this.ctx.storage.setAlarm(Date.now() + delayMs);
  }

  async alarm() {
    await this.addAcrossTimer(5);
    await this.ctx.storage.put("rang", true);
  }

  async hasRung() {
    return (await this.ctx.storage.get("rang")) ?? false;
  }
}

class Appender extends RpcTarget {
  #log;

  constructor(log) {
    super();
    this.#log = log;
  }

  append(entry) {
    this.#log.append(entry);
  }
}

export class Log extends DurableObject {
  append(entry) {
    this.ctx.storage.kv.put("entries", [...this.entries(), entry]);
  }

  entries() {
    return this.ctx.storage.kv.get("entries") ?? [];
  }

  appender() {
    return new Appender(this);
  }

  /** Gives each timer's delay and how long it took, in the order in which they fired. */
  async runTimers(delaysMs) {
    const [started, fired] = [Date.now(), []];
    await Promise.all(delaysMs.map((delayMs) => sleep(delayMs).then(() => fired.push([delayMs, Date.now() - started]))));
    return fired;
  }

  /** Leaves a timer running, and nothing else. */
  appendLater(entry, delayMs) {
    setTimeout(() => this.append(entry), delayMs);
  }

  async appendWithTime(entry, since) {
    await sleep(Math.random() * 8);
    await this.env.KV.put("last", entry);
    this.append(`${entry}@${Date.now() - since}`);
  }

  async reportByAlarm(entry, log, timeMs) {
    this.ctx.storage.kv.put("report", { entry, log, timeMs });
    await this.ctx.storage.setAlarm(timeMs);
  }

  async alarm() {
    const { entry, log, timeMs } = this.ctx.storage.kv.get("report");
    await this.env.LOG.getByName(log).append(Date.now() < timeMs ? "early" : entry);
  }

  count(last) {
    let next = 0;
    const pull = (controller) => (next <= last ? controller.enqueue(Uint8Array.of(next++)) : controller.close());
    return new ReadableStream({ type: "bytes", pull });
  }

  fetch(request) {
    if (request.headers.get("Upgrade") !== "websocket") {
      this.append(Number(request.headers.get("Entry")));
      return new Response();
    }
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket, message) {
    this.append(message);
    socket.send(message);
  }
}

export default {
  async fetch(request, env) {
    await env.COUNTER.getByName(new URL(request.url).pathname).addAcrossTimer(5);
    return new Response();
  },
};
