import { fetchMock, SELF } from "cloudflare:test";
import { beforeAll, describe, expect, it, vi } from "vitest";
import note from "./note.txt";

vi.mock("./greeting.js", () => ({ greeting: () => "mocked" }));

const get = async (path) => (await SELF.fetch(`https://shop.test${path}`)).text();

it("applies a mock to the Worker", async () => expect(await get("/log")).toBe("mocked"));
it("lets a handler import a module", async () => expect(await get("/import")).toBe("imported late"));
it("imports text", () => expect(note).toBe("a text module"));
it("keeps snapshots", () => expect({ kept: true }).toMatchSnapshot());

it("has fake timers", async () => {
  vi.useFakeTimers({ now: 0 });
  const rang = vi.fn();
  setTimeout(rang, 1000);
  await vi.advanceTimersByTimeAsync(1000);
  expect([rang.mock.calls.length, Date.now()]).toEqual([1, 1000]);
  vi.useRealTimers();
});

describe("fetchMock", () => {
  beforeAll(() => {
    fetchMock.activate();
    fetchMock.disableNetConnect();
  });
  const intercept = (options) => fetchMock.get("https://upstream.test").intercept(options);

  it("answers the Worker's fetch", async () => {
    intercept({ path: "/price" }).reply(200, "12").delay(5);
    expect(() => fetchMock.assertNoPendingInterceptors()).toThrow(/1 interceptor is pending/);
    expect(await get("/upstream")).toBe("12");
    fetchMock.assertNoPendingInterceptors();
  });

  it("matches the method, query, headers and body", async () => {
    intercept({ path: "/orders", query: { n: 1 }, method: "POST", headers: { token: "t" }, body: "café" }).reply(201, { id: 7 }, { headers: { via: "mock" } });
    const response = await fetch("https://upstream.test/orders?n=1", { method: "POST", headers: { Token: "t" }, body: "café" });
    expect([response.status, response.url, response.headers.get("via"), await response.json()]).toEqual([201, "https://upstream.test/orders?n=1", "mock", { id: 7 }]);
    expect(() => response.headers.set("via", "test")).toThrow("Can't modify immutable headers");
  });

  it("gives errors, and refuses what nothing matches", async () => {
    intercept({ path: "/broken" }).replyWithError(new Error("broken"));
    await expect(fetch("https://upstream.test/broken")).rejects.toThrow("broken");
    await expect(fetch("https://upstream.test/other")).rejects.toThrow(/net\.connect disabled/);
  });

  it("passes on what the network is allowed for", async () => {
    fetchMock.enableNetConnect();
    expect(await (await fetch(`${import.meta.env.ORIGIN}/echo`, { method: "POST", body: "sent" })).text()).toBe("sent");
  });
});
