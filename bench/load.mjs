// The clients. Each gives `{ count, rate, p50, p99 }`, with latencies in milliseconds, and throws if anything failed.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { WebSocket } from "ws";

export function percentile(values, fraction) {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * fraction)];
}

export async function requests(server, seconds, { path, connections = 64, postBytes = 0 }) {
  const script = join(import.meta.dirname, "load.lua");
  const args = ["-t1", `-c${connections}`, `-d${seconds}s`, "--timeout=30s", "-s", script, server.url + path, "--", postBytes];
  const { stdout } = await promisify(execFile)("wrk", args.map(String));
  const { requests: count, microseconds, failed, p50, p99 } = JSON.parse(stdout.trim().split("\n").at(-1));
  if (failed > 0) throw new Error(`${failed} requests to ${path} failed:\n${server.output}`);
  return { count, rate: (count / microseconds) * 1e6, p50: p50 / 1000, p99: p99 / 1000 };
}

/** Counts deliveries. A message's latency runs until the last socket has it, with `inFlight` of them under way. */
export async function broadcast(server, seconds, { sockets: size = 100, inFlight = 8 } = {}) {
  const url = `ws://127.0.0.1:${server.port}/room?name=${Math.random()}`;
  const sockets = Array.from({ length: size }, () => new WebSocket(url, { perMessageDeflate: false }));
  await Promise.all(sockets.map((socket) => once(socket, "open")));
  const [pending, latencies, drained] = [new Map(), [], Promise.withResolvers()];
  const started = performance.now();
  let sent = 0;
  const send = () => {
    pending.set(sent, { missing: size, at: performance.now() });
    sockets[sent % size].send(`${sent++} says hello to everyone in the room`);
  };
  const receive = (data) => {
    const number = parseInt(data.toString(), 10);
    const message = pending.get(number);
    if (--message.missing > 0) return;
    pending.delete(number);
    latencies.push(performance.now() - message.at);
    if (performance.now() - started < seconds * 1000) send();
    else if (pending.size === 0) drained.resolve();
  };
  for (const socket of sockets) socket.on("message", receive).on("close", () => drained.reject(new Error("A socket closed")));
  for (let i = 0; i < inFlight; i++) send();
  await drained.promise;
  const [count, elapsedMs] = [sent * size, performance.now() - started];
  for (const socket of sockets) socket.terminate();
  return { count, rate: (count / elapsedMs) * 1000, p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99) };
}
