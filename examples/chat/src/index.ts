import page from "./page.html";
import type { Room } from "./room";

export { Room } from "./room";

interface Env {
  ROOM: DurableObjectNamespace<Room>;
}

export default {
  async fetch(request, env): Promise<Response> {
    const url = new URL(request.url);
    if (request.headers.get("upgrade")?.toLowerCase() !== "websocket") {
      return new Response(page, { headers: { "content-type": "text/html; charset=utf-8" } });
    }
    // Browsers let any site open a WebSocket to any other, so the server has to check.
    const origin = request.headers.get("origin");
    if (origin !== null && URL.parse(origin)?.host !== url.host) return new Response("Wrong origin.\n", { status: 403 });
    return env.ROOM.getByName(url.pathname).fetch(request);
  },
} satisfies ExportedHandler<Env>;
