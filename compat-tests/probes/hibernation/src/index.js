// Objects that really leave memory while their sockets stay open. Each probe waits out the ten idle seconds once.
import { DurableObject } from "cloudflare:workers";
import { fresh, probe, sleep, until, worker } from "../../lib/probe.js";
import { connect, pair, upgraded } from "../../lib/sockets.js";

export default worker;
const LONGER_THAN_IDLE_MS = 13_000;

export class Sleeper extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    this.life = (ctx.storage.kv.get("lives") ?? 0) + 1;
    ctx.storage.kv.put("lives", this.life);
    this.socketsAtBirth = ctx.getWebSockets().length;
  }
  fetch(request) {
    const tags = new URL(request.url).pathname.split("/").filter(Boolean);
    const [client, server] = pair();
    server.serializeAttachment({ joined: new Date(0), tags });
    if (tags.includes("standard")) server.accept();
    else this.ctx.acceptWebSocket(server, tags);
    if (tags.includes("closed")) server.close(4000, "early");
    this.ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    this.ctx.setHibernatableWebSocketEventTimeout(60_000);
    return upgraded(client);
  }
  webSocketMessage(ws, message) {
    if (message === "wait") return new Promise((resolve) => (this.resume = resolve));
    this.resume?.();
    const { ctx, life, socketsAtBirth } = this;
    const describe = (socket) => ({
      isSender: socket === ws,
      tags: ctx.getTags(socket),
      attachment: socket.deserializeAttachment(),
      readyState: socket.readyState,
      autoResponded: ctx.getWebSocketAutoResponseTimestamp(socket) !== null,
    });
    ws.send(JSON.stringify(message === "life" ? life : {
      life,
      socketsAtBirth,
      name: ctx.id.name?.split(" ")[0],
      sockets: ctx.getWebSockets().map(describe),
      tagged: ctx.getWebSockets("b").map((socket) => ctx.getTags(socket)),
      autoResponse: ctx.getWebSocketAutoResponse()?.response,
      timeout: ctx.getHibernatableWebSocketEventTimeout(),
    }));
  }
  webSocketClose(ws, code, reason) {
    this.closed = { life: this.life, code, reason, tags: this.ctx.getTags(ws), attachment: ws.deserializeAttachment() };
    ws.close(code, "farewell");
  }
  lastClose() { return until(() => this.closed); }
}

probe("state-survives-and-pings-do-not-wake", async (env) => {
  const name = `sleeper ${crypto.randomUUID()}`;
  const first = await connect(env.Sleeper.getByName(name), "a/b");
  await connect(env.Sleeper.getByName(name), "b");
  await connect(env.Sleeper.getByName(name), "closed", { allowHalfOpen: true });
  for (let i = 0; i < 2; i++) {
    await sleep(LONGER_THAN_IDLE_MS / 2);
    first.ws.send("ping");
  }
  first.ws.send("report");
  const [one, two, report] = await first.take(3);
  return [one, two, JSON.parse(report)];
});

probe("a-close-wakes-the-object", async (env) => {
  const stub = fresh(env.Sleeper);
  const client = await connect(stub, "a");
  await sleep(LONGER_THAN_IDLE_MS);
  client.ws.close(4001, "leaving");
  return { client: await client.take(1), object: await stub.lastClose() };
});

probe("a-standard-socket-keeps-the-object", async (env) => {
  const stub = fresh(env.Sleeper);
  const [client] = [await connect(stub), await connect(stub, "standard")];
  await sleep(LONGER_THAN_IDLE_MS);
  client.ws.send("life");
  return client.take(1);
});

probe("a-running-handler-keeps-the-object", async (env) => {
  const client = await connect(fresh(env.Sleeper));
  client.ws.send("wait");
  await sleep(LONGER_THAN_IDLE_MS);
  client.ws.send("life");
  return client.take(1);
});
