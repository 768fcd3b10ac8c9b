import { SELF } from "cloudflare:test";
import { afterEach, beforeEach, expect, it, vi } from "vitest";

const call = (key) => SELF.fetch("http://api/", { headers: { "x-api-key": key } });
const burst = (key, length) => Promise.all(Array.from({ length }, () => call(key)));

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());

it("asks for a key", async () => {
  expect((await SELF.fetch("http://api/")).status).toBe(401);
});

it("admits exactly a burst for each key, however the requests race", async () => {
  const admitted = (await burst("a", 12)).filter((reply) => reply.ok);
  expect(admitted.map((reply) => reply.headers.get("ratelimit-remaining")).sort()).toEqual(["0", "1", "2", "3", "4"]);
  expect((await call("b")).status).toBe(200);
});

it("admits one more when Retry-After has passed", async () => {
  await burst("c", 5);
  expect((await call("c")).headers.get("retry-after")).toBe("5");
  vi.setSystemTime(Date.now() + 5000);
  expect([(await call("c")).status, (await call("c")).status]).toEqual([200, 429]);
});
