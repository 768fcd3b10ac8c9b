// Runs both as the original and as the server that it moves to. A request is the name of an action and its arguments.
import { DurableObject } from "cloudflare:workers";
import { migratable } from "./migration-worker/migratable.js";
import { describe, SAMPLES, seededValue } from "./values.js";

const MAKERS = [...Object.entries(SAMPLES), ...Array.from({ length: 24 }, (_, seed) => [`seed ${seed}`, () => seededValue(seed)])];

class RoomClass extends DurableObject {
  async read() {
    const { name, jurisdiction } = this.ctx.id;
    return { id: `${this.ctx.id}`, name, jurisdiction, ...Object.fromEntries(await this.ctx.storage.list()) };
  }

  async count() {
    const count = (this.ctx.storage.kv.get("count") ?? 0) + 1;
    this.ctx.storage.kv.put("count", count);
    return count;
  }

  alarm() {
    this.ctx.storage.kv.put("wokeAs", this.ctx.id.name ?? null);
  }

  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket, message) {
    socket.send(`${this.constructor.name} heard ${message}`);
  }
}

/** In the old style, with its handler in a field. */
class LegacyClass {
  #storage;

  constructor(state) {
    this.#storage = state.storage;
  }

  fetch = async (request) => {
    const [action, argument] = await request.json();
    const storage = this.#storage;
    if (action === "samples") for (const [key, make] of MAKERS) await storage.put(key, { value: make() });
    if (action === "fill") for (let i = 0; i < argument; i++) await storage.put(`é${i}`, `${i}`.padEnd(100_000, "."));
    if (action === "put") await storage.put("a", argument);
    if (action === "alarm") await storage.setAlarm(argument);
    const values = [...(await storage.list())].map(([key, value]) => [key, typeof value === "string" ? [value.length, value.slice(0, 9)] : describe(value.value)]);
    return Response.json({ values, alarm: await storage.getAlarm() });
  };

  async alarm() {
    await this.#storage.put("alarm", "rang");
  }
}

export const Room = migratable(RoomClass);
export const Legacy = migratable(LegacyClass);

export class Bare {
  fetch(request) {
    if (request.headers.has("Authorization")) console.log("an unwrapped class saw the secret");
    return Response.json({ entries: [], alarm: null, done: true });
  }
}

const within = (env, jurisdiction) => (jurisdiction ? env.Room.jurisdiction(jurisdiction) : env.Room);

const ACTIONS = {
  ids: (env, names, jurisdiction) => names.map((name) => `${within(env, jurisdiction).idFromName(name)}`),
  unique: (env, jurisdiction) => `${within(env, jurisdiction).newUniqueId()}`,
  byName: (env, name, jurisdiction) => within(env, jurisdiction).getByName(name).read(),
  byId: (env, id, jurisdiction) => within(env, jurisdiction).get(env.Room.idFromString(id)).read(),
  equal: (env, name, id) => env.Room.idFromName(name).equals(env.Room.idFromString(id)),
  count: (env, name) => env.Room.getByName(name).count(),
  legacyId: (env, name) => `${env.Legacy.idFromName(name)}`,
  bareId: (env) => `${env.Bare.newUniqueId()}`,
  async legacy(env, name, ...action) {
    const response = await env.Legacy.getByName(name).fetch("http://object/", { method: "POST", body: JSON.stringify(action) });
    return response.ok ? response.json() : response.status;
  },
  forward: async (env, url) => (await env.Legacy.getByName("samples").fetch(url, { method: "POST", body: "{}" })).status,
};

export default {
  async fetch(request, env) {
    if (request.headers.has("Upgrade")) return env.Room.getByName("socket").fetch(request);
    const [action, ...parameters] = await request.json();
    try {
      return Response.json({ value: await ACTIONS[action](env, ...parameters) });
    } catch (error) {
      return Response.json({ error: error.message });
    }
  },
};
