// `cloudflare:node`: hands a Worker's requests to an `http.Server`, and its connections to a `net.Server`.
import type { Request } from "../../http/request.ts";
import type { Response } from "../../http/response.ts";
import type { Socket } from "../../sockets/socket.ts";
import { listeners } from "./listeners.ts";

type Target = number | { port?: unknown; listen?(): unknown; address?(): { port?: unknown } | null };

function noServer(message: string): Error {
  return Object.assign(new Error(message), { code: "ERR_INVALID_ARG_VALUE" });
}

function checkedPort(port: unknown): number {
  if (typeof port === "number" && port >= 0 && port <= 65535) return port;
  throw new Error("Failed to determine port for server");
}

export async function handleAsNodeRequest(
  target: Target,
  request: Request,
  env?: unknown,
  ctx?: unknown,
): Promise<Response> {
  const port = checkedPort(typeof target === "number" ? target : target?.port);
  const serve = listeners.get(port)?.fetch;
  if (serve !== undefined) return await serve(request, env, ctx);
  const message =
    `Http server with port ${port} not found. This is likely a bug with your code. You should check if ` +
    `server.listen() was called with the same port (${port})`;
  throw noServer(message);
}

export async function handleAsNodeConnection(socket: Socket): Promise<void> {
  const port = Number((await socket.opened).localAddress?.split(":").at(-1));
  const serve = listeners.get(port)?.connect;
  if (serve !== undefined) return await serve(socket);
  throw noServer(
    `No net.Server is listening on port ${port}. Call server.listen(${port}) to accept connections arriving on that port.`,
  );
}

export function connectHandler(): object {
  return { connect: handleAsNodeConnection };
}

function portOf(target: Target): unknown {
  if (typeof target === "number") return target;
  if (typeof target.listen !== "function" || typeof target.port === "number") return target.port;
  if (typeof target.address?.()?.port !== "number") target.listen();
  return target.address?.()?.port;
}

export function httpServerHandler(target: Target | null | undefined): object {
  if (target === undefined || target === null) throw new Error("Server descriptor cannot be null or undefined");
  const port = checkedPort(portOf(target));
  return { fetch: (request: Request, env: unknown, ctx: unknown) => handleAsNodeRequest(port, request, env, ctx) };
}
