import { DurableObject, env, WorkerEntrypoint, WorkflowEntrypoint } from "cloudflare:workers";

/** For the cases that Cloudflare's plugin fails. */
export const ON_CLOUDFLARE = "__VITEST_POOL_WORKERS_RUNNER_OBJECT" in env;
/** What tests and the Worker's code share. */
export const shared = { seen: [], scripts: new Map() };

export class Room extends DurableObject {
  calls = 0;

  constructor(ctx, env) {
    super(ctx, env);
    ctx.blockConcurrencyWhile(async () => {
      await scheduler.wait(1);
      this.isReady = true;
    });
  }

  count() {
    return ++this.calls;
  }

  async slowly(ms) {
    await scheduler.wait(ms);
    await this.ctx.storage.put("slow", "done");
    return "finished";
  }

  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket, text) {
    socket.send(`${text} ${this.count()}`);
  }

  async alarm(...parameters) {
    await this.ctx.storage.put("rang", { parameters, alarm: await this.ctx.storage.getAlarm() });
  }
}

export class Listed extends DurableObject {
  touch() {}
}

export class Bare extends DurableObject {}

export class Scripted extends WorkflowEntrypoint {
  run({ payload }, step) {
    return shared.scripts.get(payload)(step);
  }
}

export default class extends WorkerEntrypoint {
  fetch(request) {
    const { pathname } = new URL(request.url);
    if (pathname === "/held") return shared.held.promise.then((text) => new Response(text));
    if (pathname === "/later") this.ctx.waitUntil(scheduler.wait(5).then(() => this.env.KV.put("later", "written")));
    return new Response(`worker ${pathname}`);
  }

  add(a, b) {
    return a + b;
  }

  scheduled({ cron }) {
    shared.seen.push(cron);
  }

  queue({ messages }) {
    messages[0].ack();
  }
}
