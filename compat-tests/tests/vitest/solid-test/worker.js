import { DurableObject, WorkflowEntrypoint } from "cloudflare:workers";
import { currentDelivery, mailboxOf } from "solid:objects";

/** What has happened, and when. */
export const events = [];
export const note = (what) => void events.push([what, Date.now()]);
/** A test supplies each object's alarm handler, by its name. */
export const alarms = new Map();

export class Thing extends DurableObject {
  mailbox = mailboxOf(this.ctx);
  memory = 0;

  alarm(info) {
    return alarms.get(this.ctx.id.name)(this, info);
  }

  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  setAlarm(timeMs) {
    return this.ctx.storage.setAlarm(timeMs);
  }

  note(what) {
    note(what);
  }

  failTwice() {
    note(`attempt ${currentDelivery().attempt}`);
    if (currentDelivery().attempt < 3) throw new Error("not yet");
  }

  remember() {
    return ++this.memory;
  }

  count() {
    return this.ctx.storage.kv.get("count") ?? 0;
  }

  add() {
    this.ctx.storage.kv.put("count", this.count() + 1);
    return this.count();
  }

  async addBetweenNotes(witness) {
    const stub = this.env.THING.getByName(witness);
    await stub.note("before");
    this.add();
    await stub.note("after");
  }

  addAndSetAlarm(timeMs) {
    this.add();
    return this.setAlarm(timeMs);
  }

  async inFacet(method) {
    return await this.ctx.facets.get("facet", () => ({ class: this.ctx.exports.Thing }))[method]();
  }

  wait(delayMs) {
    return scheduler.wait(delayMs);
  }
}

export class Sleeper extends WorkflowEntrypoint {
  async run(_, step) {
    await step.sleep("long", "3 days");
    await step.do("wake", async () => note("woke"));
    await step.waitForEvent("reply", { type: "reply", timeout: "2 hours" }).catch(() => {});
    await step.do("give up", async () => note("gave up"));
  }
}

export default {
  fetch(request, env, ctx) {
    ctx.waitUntil(scheduler.wait(5000).then(() => note("waitUntil")));
    return new Response("accepted");
  },

  queue({ messages }) {
    for (const message of messages) {
      note(`${message.body} ${message.attempts}`);
      if (message.body === "retried" && message.attempts === 1) message.retry({ delaySeconds: 600 });
    }
  },
};
