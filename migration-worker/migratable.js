// The wrapper for the original Worker's classes: `export const Room = migratable(RoomClass)`.
//
// It lets the migration Worker read an object's keys and alarm. While the secret SOLID_WORKERD_HOLD is 1, the class's own
// code does not run at all: calls fail, and an alarm that comes due is put off.
import { DurableObject } from "cloudflare:workers";
import { checkSecret, refusal } from "./secret.js";
import { serialize } from "./serialize.js";

/** No request from outside has this host. */
export const EXPORT_URL = "https://solid-workerd-migration.invalid/export";
export const WRAPPER_HEADER = "solid-workerd-wrapper";

const KEYS_PER_LIST = 128;
const PAGE_CHARACTERS = 2_000_000;
const PAGE_KEYS = 4096;
const ALARM_DELAY_MS = 60_000;
const HELD = "This Durable Object is held for a migration.";
const SERVICE_RESTART = 1012;

export function migratable(Original) {
  const Held = heldFormOf(Original);
  class Migratable extends Original {
    constructor(ctx, env) {
      if (isHeld(env)) return withExport(new Held(ctx, env), ctx, env);
      super(ctx, env);
      withExport(this, ctx, env);
    }
  }
  // Libraries find an object's own binding by its class's name.
  return Object.defineProperty(Migratable, "name", { value: Original.name });
}

function isHeld(env) {
  return !["", "0", "false"].includes(`${env.SOLID_WORKERD_HOLD ?? ""}`.trim());
}

function heldFormOf(Original) {
  class Held extends DurableObject {
    fetch() {
      return new Response(HELD, { status: 503, headers: { "Retry-After": "60" } });
    }

    async alarm() {
      await this.ctx.storage.setAlarm(Date.now() + ALARM_DELAY_MS);
    }

    webSocketMessage(socket) {
      socket.close(SERVICE_RESTART, HELD);
    }

    webSocketClose() {}

    webSocketError() {}
  }
  for (let { prototype } = Original; prototype !== null; prototype = Object.getPrototypeOf(prototype)) {
    for (const name of Object.getOwnPropertyNames(prototype)) {
      if (name in Held.prototype || name === "ctx" || name === "env") continue;
      Held.prototype[name] = () => Promise.reject(new Error(HELD));
    }
  }
  return Held;
}

/** On the instance, since the class may have its `fetch` as a field. */
function withExport(object, ctx, env) {
  const own = object.fetch;
  function fetch(request, ...rest) {
    if (request?.url === EXPORT_URL) return serveExport(request, ctx, env);
    if (own === undefined) throw new Error("Handler does not export a fetch() function.");
    return own.call(object, request, ...rest);
  }
  return Object.defineProperty(object, "fetch", { value: fetch, writable: true, configurable: true });
}

async function serveExport(request, ctx, env) {
  if (request.method === "OPTIONS") return new Response(null, { status: 204, headers: { [WRAPPER_HEADER]: "1" } });
  const refused = await checkSecret(request, env, "The original Worker");
  if (refused) return refused;
  const { after } = await request.json();
  // A throw in here would reset the object.
  return ctx.blockConcurrencyWhile(() => readPage(ctx.storage, after).catch((error) => refusal(502, `${error}`)));
}

async function readPage(storage, after) {
  const entries = [];
  let characters = 0;
  const page = async (done) => Response.json({ entries, alarm: await storage.getAlarm(), done });
  for (;;) {
    const startAfter = entries.at(-1)?.[0] ?? after ?? undefined;
    const listed = await storage.list({ startAfter, limit: KEYS_PER_LIST, noCache: true });
    if (listed.size === 0) return page(true);
    for (const [key, value] of listed) {
      if (characters >= PAGE_CHARACTERS || entries.length >= PAGE_KEYS) return page(false);
      try {
        entries.push([key, await serialize(value)]);
      } catch (error) {
        return refusal(422, `The value of ${JSON.stringify(key)} cannot be exported: ${error.message}`);
      }
      characters += key.length + entries.at(-1)[1].length;
    }
  }
}
