import { env, evictDurableObject, SELF } from "cloudflare:test";
import { expect, it, onTestFinished } from "vitest";

const UPGRADE = { upgrade: "websocket" };

/** `next(kind)` waits for the next update of that kind. */
async function join(room, name) {
  const { webSocket: socket } = await SELF.fetch(`http://chat/${room}?name=${name}`, { headers: UPGRADE });
  const updates = new ReadableStream({
    start: (queue) => socket.addEventListener("message", ({ data }) => queue.enqueue(JSON.parse(data))),
  }).getReader();
  socket.accept();
  onTestFinished(() => socket.close(1000));
  const next = async (kind) => (await updates.read()).value[kind] ?? next(kind);
  return { socket, next };
}

it("serves the page", async () => {
  const response = await SELF.fetch("http://chat/");
  expect(response.headers.get("content-type")).toContain("text/html");
  expect(await response.text()).toContain("WebSocket");
});

it("refuses a socket from another site, or without a name", async () => {
  const foreign = await SELF.fetch("http://chat/?name=a", { headers: { ...UPGRADE, origin: "http://other" } });
  const nameless = await SELF.fetch("http://chat/", { headers: UPGRADE });
  expect([foreign.status, nameless.status]).toEqual([403, 400]);
});

it("tells everyone in the room, and those who come later", async () => {
  const [first, second] = [await join("kitchen", "first"), await join("kitchen", "second")];
  expect(await second.next("present")).toEqual(["first", "second"]);
  first.socket.send("hello");
  const said = { name: "first", text: "hello" };
  expect([await first.next("said"), await second.next("said")]).toEqual([said, said]);
  expect(await (await join("kitchen", "third")).next("history")).toEqual([said]);
});

it("keeps its sockets and their names while it is out of memory", async () => {
  const guest = await join("attic", "guest");
  await evictDurableObject(env.ROOM.getByName("/attic"));
  guest.socket.send("anyone there?");
  expect(await guest.next("said")).toEqual({ name: "guest", text: "anyone there?" });
});
