// The servers of this isolate that are listening. A port is only a key, by which `cloudflare:node` finds one.
import type { Request } from "../../http/request.ts";
import type { Response } from "../../http/response.ts";
import type { Socket } from "../../sockets/socket.ts";

export interface Handlers {
  fetch?(request: Request, env: unknown, ctx: unknown): Promise<Response>;
  /** Settles when the connection is over. */
  connect?(socket: Socket): Promise<void>;
}

export const listeners = new Map<number, Handlers>();
