// What is measured. `goal` is the least ratio to workerd that we aim for.
import { broadcast, requests } from "./load.mjs";

const SIZES = { "1 KB": 1_000, "100 KB": 100_000, "1 MB": 1_000_000, "10 MB": 10_000_000 };

const http = (name, goal, path, options) => ({ name, goal, run: (server, seconds) => requests(server, seconds, { path, ...options }) });

/** Larger sizes get fewer connections, as they would from real clients. */
function bySize(name, sizes, describe) {
  return sizes.map((size) => {
    const bytes = SIZES[size];
    const { path, postBytes } = describe(bytes);
    return http(`${name}, ${size}`, 1, path, { postBytes, connections: bytes < 1_000_000 ? 64 : 4 });
  });
}

export const workloads = [
  http("Worker alone", 3, "/"),
  http("`stub.fetch`", 4, "/fetch"),
  http("RPC call", 4, "/rpc"),
  http("One-row SQL read", 4, "/row"),
  http("500-row `toArray()`", 2, "/rows"),
  http("Durable SQL write, one object", 10, "/insert?objects=1"),
  http("Durable SQL write, 100 objects", 10, "/insert"),
  http("Durable key-value write, one object", 10, "/increment?objects=1"),
  http("Durable key-value write, 100 objects", 10, "/increment"),
  http("Durable write, one connection", 1.5, "/insert?objects=1", { connections: 1 }),
  http("New object, with schema and first write", 20, "/new"),
  { name: "WebSocket broadcast to 100 sockets (messages)", goal: 4, run: broadcast },
  http("Alarm set and run", 1, "/alarm"),
  http("`list()` of 100 values", 1, "/list"),
  http("Hono app", 1, "/hono/items/7"),
  http("WebCrypto digest and HMAC", 1, "/crypto"),
  { name: "Outbound `fetch`", goal: 1, run: (server, seconds) => requests(server, seconds, { path: `/outbound?port=${server.port}` }) },
  ...bySize("Request body", ["1 KB", "100 KB", "10 MB"], (bytes) => ({ path: "/read", postBytes: bytes })),
  ...bySize("Response body", ["1 KB", "100 KB", "10 MB"], (bytes) => ({ path: `/send?bytes=${bytes}` })),
  ...bySize("Body echoed by an object", ["1 KB", "100 KB"], (bytes) => ({ path: "/fetch", postBytes: bytes })),
  ...bySize("Value written", ["1 KB", "100 KB", "1 MB"], (bytes) => ({ path: `/store?objects=10&bytes=${bytes}` })),
  ...bySize("Value read", ["1 KB", "100 KB", "1 MB"], (bytes) => ({ path: `/load?objects=10&bytes=${bytes}` })),
  ...bySize("RPC with bytes", ["100 KB", "10 MB"], (bytes) => ({ path: `/rpc-bytes?bytes=${bytes}` })),
  ...bySize("RPC with records", ["1 KB", "100 KB", "1 MB"], (bytes) => ({ path: `/rpc-records?bytes=${bytes}` })),
];
