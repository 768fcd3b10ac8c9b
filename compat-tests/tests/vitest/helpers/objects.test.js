import * as helpers from "cloudflare:test";
import { exports } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { ON_CLOUDFLARE, Room } from "./src/index.js";

const { abortAllDurableObjects, env, evictAllDurableObjects, evictDurableObject, listDurableObjectIds, reset } = helpers;
const { runDurableObjectAlarm, runInDurableObject } = helpers;

const newRoom = () => env.ROOM.get(env.ROOM.newUniqueId());
const stored = (room, key) => runInDurableObject(room, (_, { storage }) => storage.get(key));
const nextEvent = (socket, type) => new Promise((resolve) => socket.addEventListener(type, resolve, { once: true }));
/** An RPC promise is a function, which `expect(...).rejects` would call. */
const failureOf = (call) => call.then(() => "no failure", ({ message }) => message);

async function connect(room) {
  const { webSocket } = await room.fetch("http://room/", { headers: { Upgrade: "websocket" } });
  webSocket.accept();
  return webSocket;
}

async function ask(socket, text) {
  socket.send(text);
  return (await nextEvent(socket, "message")).data;
}

describe("runInDurableObject", () => {
  it("starts the object, waits for its constructor's work, and gives the real instance", async () => {
    const room = newRoom();
    const instance = await runInDurableObject(room, (instance, state) => {
      expect([instance.isReady, instance.ctx === state, state.id.equals(room.id)]).toEqual([true, true, true]);
      instance.calls = 41;
      return instance;
    });
    expect(instance).toBeInstanceOf(Room);
    expect(await room.count()).toBe(42);
  });

  it("gives a response whose body the test can read", async () => {
    const body = () => new Blob(["streamed"]).stream();
    const response = await runInDurableObject(newRoom(), () => new Response(body(), { status: 302, headers: { Location: "/away" } }));
    expect([response.status, await response.text()]).toEqual([302, "streamed"]);
  });

  it("throws the very value that the callback threw, and leaves the object running", async () => {
    const [room, error] = [newRoom(), new RangeError("mine")];
    await room.count();
    await expect(runInDurableObject(room, () => Promise.reject(error))).rejects.toBe(error);
    expect(await room.count()).toBe(2);
  });

  it("fails when the callback aborts the object", async () => {
    await expect(runInDurableObject(newRoom(), (_, state) => state.abort("enough"))).rejects.toThrow("enough");
  });

  it("keeps an object's I/O inside the object", async () => {
    const storage = await runInDurableObject(newRoom(), (_, state) => state.storage);
    await expect(async () => storage.get("a")).rejects.toThrow("Cannot perform I/O on behalf of a different Durable Object");
  });

  // There, the test goes on in the context of the object that woke it.
  it.skipIf(ON_CLOUDFLARE)("lets the test and the object wait for each other's promises", async () => {
    const [room, entered, released] = [newRoom(), Promise.withResolvers(), Promise.withResolvers()];
    const visit = runInDurableObject(room, async (_, { storage }) => {
      entered.resolve();
      await storage.put("a", await released.promise);
    });
    await entered.promise;
    expect(await room.count()).toBe(1);
    released.resolve("from the test");
    await visit;
    expect(await stored(room, "a")).toBe("from the test");
  });

  it("takes stubs of `exports`, and can be nested", async () => {
    const inner = () => runInDurableObject(exports.Room.getByName("inner"), (_, { id }) => id.toString());
    expect(await runInDurableObject(newRoom(), inner)).toBe(env.ROOM.idFromName("inner").toString());
  });

  it("refuses other arguments", async () => {
    await expect(runInDurableObject(helpers.SELF, () => {})).rejects.toThrow("'runInDurableObject': parameter 1 is not of type 'DurableObjectStub'.");
    await expect(runInDurableObject(newRoom())).rejects.toThrow("'runInDurableObject': parameter 2 is not of type 'function'.");
    await expect(runDurableObjectAlarm({})).rejects.toThrow("'runDurableObjectAlarm': parameter 1 is not of type 'DurableObjectStub'.");
    await expect(listDurableObjectIds(env.KV)).rejects.toThrow("parameter 1 is not of type 'DurableObjectNamespace'.");
  });
});

it("runDurableObjectAlarm runs an alarm early, and once", async () => {
  const room = newRoom();
  expect(await runDurableObjectAlarm(room)).toBe(false);
  await runInDurableObject(room, (_, { storage }) => storage.setAlarm(Date.now() + 3_600_000));
  expect([await runDurableObjectAlarm(room), await runDurableObjectAlarm(room)]).toEqual([true, false]);
  expect(await stored(room, "rang")).toEqual({ parameters: [], alarm: null });
});

it("an object without an alarm handler can be given an alarm", async () => {
  const timeMs = Date.now() + 3_600_000;
  const stub = env.BARE.getByName("a");
  expect(await runInDurableObject(stub, (_, { storage }) => storage.setAlarm(timeMs).then(() => storage.getAlarm()))).toBe(timeMs);
  expect(await runDurableObjectAlarm(stub)).toBe(true);
});

it("a call of what an object's class lacks fails in the plugin's words", async () => {
  expect(await failureOf(newRoom().absent())).toBe('The RPC receiver does not implement "absent".');
  expect(await failureOf(newRoom().calls)).toMatch(/^The RPC receiver's prototype does not implement "calls", but the receiver instance does\.\n/);
});

it("listDurableObjectIds has each object that was started, in memory or not", async () => {
  const [a, b] = ["a", "b", "never called"].map((name) => env.LISTED.getByName(name));
  expect(await listDurableObjectIds(env.LISTED)).toEqual([]);
  await Promise.all([a.touch(), b.touch()]);
  await evictDurableObject(a);
  const ids = await listDurableObjectIds(env.LISTED);
  expect(ids.map(String).sort()).toEqual([`${a.id}`, `${b.id}`].sort());
  expect(ids[0].name).toBeUndefined();
});

describe("eviction", () => {
  it("waits for a call under way, and keeps the storage and the stub", async () => {
    const room = newRoom();
    await room.count();
    const slow = room.slowly(30);
    await room.count();
    await evictDurableObject(room);
    expect([await slow, await room.count(), await stored(room, "slow")]).toEqual(["finished", 1, "done"]);
  });

  it("refuses an object that is not running, and an unknown option", async () => {
    const room = newRoom();
    await expect(evictDurableObject(room)).rejects.toThrow("Cannot evict Durable Object: it is not currently running.");
    await room.count();
    await expect(evictDurableObject(room, { webSockets: "drop" })).rejects.toThrow('options.webSockets must be "hibernate" or "close".');
  });

  it("lets sockets hibernate, or closes them", async () => {
    const room = newRoom();
    const socket = await connect(room);
    expect([await ask(socket, "a"), await ask(socket, "b")]).toEqual(["a 1", "b 2"]);
    await evictDurableObject(room);
    expect(await ask(socket, "c")).toBe("c 1");
    const closed = nextEvent(socket, "close");
    await evictDurableObject(room, { webSockets: "close" });
    expect((await closed).code).toBe(1006);
    expect(await runInDurableObject(room, (_, state) => state.getWebSockets().length)).toBe(0);
  });

  it("of all objects leaves none in memory", async () => {
    const rooms = [newRoom(), newRoom()];
    await Promise.all(rooms.map((room) => room.count()));
    await evictAllDurableObjects();
    await evictAllDurableObjects();
    expect(await Promise.all(rooms.map((room) => room.count()))).toEqual([1, 1]);
  });
});

it("abortAllDurableObjects cuts calls short and breaks stubs, and keeps the storage", async () => {
  const room = newRoom();
  await room.slowly(0);
  const slow = failureOf(room.slowly(60_000));
  await room.count();
  await abortAllDurableObjects();
  expect([await slow, await failureOf(room.count())]).toEqual(Array(2).fill("Application called abortAllDurableObjects()."));
  const again = env.ROOM.get(room.id);
  expect([await again.count(), await stored(again, "slow")]).toEqual([1, "done"]);
});

it("reset empties objects and every store", async () => {
  const [room, page] = [newRoom(), "http://cached.example/"];
  await runInDurableObject(room, async (_, { storage }) => {
    storage.sql.exec("CREATE TABLE t (a)");
    await Promise.all([storage.put("a", 1), storage.setAlarm(Date.now() + 3_600_000)]);
  });
  await Promise.all([env.KV.put("a", "1"), env.R2.put("a", new Uint8Array(2 ** 21)), env.DB.exec("CREATE TABLE t (a)"), env.LIMIT.limit({ key: "a" })]);
  await caches.default.put(page, new Response("1", { headers: { "Cache-Control": "max-age=600" } }));
  await reset();
  expect(await failureOf(room.count())).toBe("Application called deleteAllDurableObjects().");
  await runInDurableObject(env.ROOM.get(room.id), async (_, { storage }) => {
    storage.sql.exec("CREATE TABLE t (a)");
    expect([await storage.get("a"), await storage.getAlarm()]).toEqual([undefined, null]);
  });
  expect([await env.KV.get("a"), await env.R2.head("a"), await caches.default.match(page)]).toEqual([null, null, undefined]);
  expect(await env.LIMIT.limit({ key: "a" })).toEqual({ success: true });
  await env.DB.exec("CREATE TABLE t (a)");
  await env.R2.put("a", new Uint8Array(2 ** 21).fill(7));
  expect((await (await env.R2.get("a")).bytes()).at(-1)).toBe(7);
});
