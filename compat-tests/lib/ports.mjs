import { randomInt } from "node:crypto";
import { createServer } from "node:net";

export function isFree(port) {
  return new Promise((resolve) => {
    const listener = createServer().once("error", () => resolve(false));
    listener.listen(port, "127.0.0.1", () => listener.close(() => resolve(true)));
  });
}

/**
 * A free port, picked at random so that runs can share a machine. The default range lies below the one that systems
 * give to outgoing connections, which could otherwise take the port before the server binds it.
 */
export async function freePort(low = 20_000, high = 32_000) {
  const count = high - low + 1;
  const offset = randomInt(count);
  for (let i = 0; i < count; i++) {
    const port = low + ((offset + i) % count);
    if (await isFree(port)) return port;
  }
  throw new Error(`no free port from ${low} to ${high}`);
}
