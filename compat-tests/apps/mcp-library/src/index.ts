import { DurableObject } from "cloudflare:workers";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { McpAgent } from "agents/mcp";
import { z } from "zod";

type Env = { MCP_OBJECT: DurableObjectNamespace<Librarian>; Shelf: DurableObjectNamespace<Shelf> };

/** The loans, which all sessions share. */
export class Shelf extends DurableObject<Env> {
  lend(title: string, reader: string) {
    const holder = this.holderOf(title);
    if (holder) throw new Error(`${title} is with ${holder}`);
    this.ctx.storage.kv.put(title, reader);
  }

  holderOf(title: string) {
    return this.ctx.storage.kv.get<string>(title);
  }
}

const say = (text: string) => ({ content: [{ type: "text" as const, text }] });

/** One MCP session. */
export class Librarian extends McpAgent<Env, { borrowed: number }, { reader: string }> {
  server = new McpServer({ name: "library", version: "1.0.0" });
  initialState = { borrowed: 0 };

  async init() {
    const shelf = () => this.env.Shelf.getByName("main");

    this.server.registerTool("borrow", { inputSchema: { title: z.string().min(1) } }, async ({ title }) => {
      await shelf().lend(title, this.props!.reader);
      this.setState({ borrowed: this.state.borrowed + 1 });
      return say(`loan ${this.state.borrowed} of this session`);
    });

    this.server.registerTool("stocktake", {}, async ({ _meta, sendNotification }) => {
      for (const progress of [1, 2, 3]) {
        await sendNotification({ method: "notifications/progress", params: { progressToken: _meta!.progressToken!, progress } });
        await scheduler.wait(20);
      }
      return say("counted");
    });

    this.server.registerResource("holder", new ResourceTemplate("book://{title}", { list: undefined }), {}, async (uri, { title }) => ({
      contents: [{ uri: uri.href, text: (await shelf().holderOf(title as string)) ?? "on the shelf" }],
    }));
  }
}

const streamable = Librarian.serve("/mcp");
const eventStream = Librarian.serveSSE("/sse");

export default {
  fetch(request, env, ctx) {
    Object.assign(ctx, { props: { reader: request.headers.get("x-reader") } });
    return (new URL(request.url).pathname.startsWith("/sse") ? eventStream : streamable).fetch(request, env, ctx);
  },
} satisfies ExportedHandler<Env>;
