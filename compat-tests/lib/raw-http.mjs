// HTTP below `fetch`, for tests that care about the exact bytes, and servers for a Worker to call.
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";

/** An open connection. `received` is all that has come back so far. */
export function dial(t, url) {
  const socket = connect(new URL(url).port, "127.0.0.1");
  t.after(() => socket.destroy());
  socket.received = "";
  socket.on("data", (bytes) => (socket.received += bytes.toString("latin1")));
  socket.on("error", () => {});
  return socket;
}

/** One request with no default headers and no decoding: `{ status, reason, headers, body }`. */
export async function exchange(url, { body, ...options } = {}) {
  const [response] = await once(request(url, { agent: false, ...options }).end(body), "response");
  const { statusCode: status, statusMessage: reason, headers } = response;
  return { status, reason, headers, body: await buffer(response) };
}

/** Runs a server on loopback until the test `t` ends, and returns its port. */
export async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return server.address().port;
}
