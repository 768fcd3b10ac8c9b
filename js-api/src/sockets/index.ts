// `cloudflare:sockets`.
import { defineBuiltin } from "../core/builtins.ts";
import { networkRoute } from "../core/route.ts";
import { unsupported } from "../worker/unsupported.ts";
import { connectOver, type Socket } from "./socket.ts";

export function connect(address: unknown, options: unknown): Socket {
  return connectOver(networkRoute, "SocketsModule", [address, options]);
}

defineBuiltin("cloudflare:sockets", () => ({
  connect,
  internalNewHttpClient: () => unsupported("internalNewHttpClient()"),
}));
