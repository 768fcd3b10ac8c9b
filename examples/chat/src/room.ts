import { DurableObject } from "cloudflare:workers";

const MAX_NAME_LENGTH = 40;
const MAX_TEXT_LENGTH = 2000;
const KEPT_MESSAGES = 100;

type Said = { name: string; text: string };
type Update = { history: Said[] } | { said: Said } | { present: string[] } | { error: string };

export class Room extends DurableObject<unknown> {
  // This runs again each time the room wakes, so all state is in storage or attached to a socket.
  constructor(ctx: DurableObjectState, env: unknown) {
    super(ctx, env);
    ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, name TEXT, text TEXT)");
  }

  fetch(request: Request): Response {
    const name = new URL(request.url).searchParams.get("name")?.trim() ?? "";
    if (name === "" || name.length > MAX_NAME_LENGTH) {
      return new Response(`A name has 1 to ${MAX_NAME_LENGTH} characters.\n`, { status: 400 });
    }
    const { 0: client, 1: server } = new WebSocketPair();
    this.ctx.acceptWebSocket(server);
    server.serializeAttachment(name);
    send([server], { history: this.ctx.storage.sql.exec<Said>("SELECT name, text FROM messages ORDER BY id").toArray() });
    this.announcePresence();
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket: WebSocket, text: string | ArrayBuffer): void {
    if (typeof text !== "string" || text.length > MAX_TEXT_LENGTH) {
      return send([socket], { error: `A message is text of at most ${MAX_TEXT_LENGTH} characters.` });
    }
    const name = nameOf(socket);
    const { sql } = this.ctx.storage;
    sql.exec("INSERT INTO messages (name, text) VALUES (?, ?)", name, text);
    sql.exec("DELETE FROM messages WHERE id <= last_insert_rowid() - ?", KEPT_MESSAGES);
    // These sends wait until the write is durable, so nobody sees a message that a crash could lose.
    send(this.openSockets(), { said: { name, text } });
  }

  webSocketClose(socket: WebSocket): void {
    socket.close(1000);
    this.announcePresence();
  }

  webSocketError(): void {
    this.announcePresence();
  }

  private announcePresence(): void {
    const sockets = this.openSockets();
    send(sockets, { present: sockets.map(nameOf).sort() });
  }

  private openSockets(): WebSocket[] {
    return this.ctx.getWebSockets().filter((socket) => socket.readyState === WebSocket.OPEN);
  }
}

function nameOf(socket: WebSocket): string {
  return socket.deserializeAttachment() as string;
}

function send(sockets: WebSocket[], update: Update): void {
  const json = JSON.stringify(update);
  for (const socket of sockets) socket.send(json);
}
