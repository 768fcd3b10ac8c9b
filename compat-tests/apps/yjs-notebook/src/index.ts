import { jwtVerify, SignJWT } from "jose";
import { type Connection, type ConnectionContext, routePartykitRequest } from "partyserver";
import { YServer } from "y-partyserver";
import * as Y from "yjs";

type Env = { Notebook: DurableObjectNamespace<Notebook>; TOKEN_SECRET: string };

export class Notebook extends YServer {
  static options = { hibernate: true };
  static callbackOptions = { debounceWait: 50, debounceMaxWait: 200 };

  #saved(): Uint8Array | undefined {
    const [row] = this.ctx.storage.sql.exec<{ state: ArrayBuffer }>("SELECT state FROM saves ORDER BY id DESC LIMIT 1");
    return row && new Uint8Array(row.state);
  }

  async onLoad() {
    this.ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS saves (id INTEGER PRIMARY KEY, state BLOB NOT NULL)");
    const saved = this.#saved();
    if (saved) Y.applyUpdate(this.document, saved);
  }

  async onSave() {
    this.ctx.storage.sql.exec("INSERT INTO saves (state) VALUES (?)", Y.encodeStateAsUpdate(this.document));
  }

  getConnectionTags(_connection: Connection, { request }: ConnectionContext) {
    return [request.headers.get("x-role")!];
  }

  isReadOnly(connection: Connection) {
    return !connection.tags.includes("editor");
  }

  onRequest() {
    const [copy, saved] = [new Y.Doc(), this.#saved()];
    if (saved) Y.applyUpdate(copy, saved);
    return Response.json({ text: copy.getText("body").toString(), scanBytes: copy.getMap<Uint8Array>("files").get("scan")?.length ?? 0 });
  }
}

export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    const secret = new TextEncoder().encode(env.TOKEN_SECRET);
    if (url.pathname === "/token") {
      const token = new SignJWT(await request.json()).setProtectedHeader({ alg: "HS256" }).setExpirationTime("1h");
      return Response.json(await token.sign(secret));
    }
    const onBeforeConnect = async (upgrade: Request) => {
      const verified = await jwtVerify(url.searchParams.get("token") ?? "", secret).catch(() => undefined);
      if (!verified) return new Response("bad token", { status: 401 });
      const allowed = new Request(upgrade);
      allowed.headers.set("x-role", verified.payload.role as string);
      return allowed;
    };
    return (await routePartykitRequest(request, env, { onBeforeConnect })) ?? new Response("not found", { status: 404 });
  },
} satisfies ExportedHandler<Env>;
