// The wrapper for the original Worker's classes: `export const Room = migratable(RoomClass)`.
//
// It lets the migration Worker read an object's keys and alarm. While the secret SOLID_WORKERD_HOLD is 1, the class's own
// code does not run at all: calls fail, and an alarm that comes due is put off.
import { DurableObject } from "cloudflare:workers";
import { checkSecret, EXPORT_URL, refusal, WRAPPER_HEADER } from "./secret.js";
import { serialize } from "./serialize.js";

/** @import { Secrets } from "./secret.js" */

const KEYS_PER_LIST = 128;
const PAGE_CHARACTERS = 2_000_000;
const PAGE_KEYS = 4096;
const ALARM_DELAY_MS = 60_000;
const HELD = "This Durable Object is held for a migration.";
const SERVICE_RESTART = 1012;

/** @param {new (ctx: DurableObjectState, env: Secrets) => object} Original */
export function migratable(Original) {
  const Held = heldFormOf(Original);
  class Migratable extends Original {
    /** @param {DurableObjectState} ctx @param {Secrets} env */
    constructor(ctx, env) {
      if (isHeld(env)) return withExport(new Held(ctx, env), ctx, env);
      super(ctx, env);
      withExport(this, ctx, env);
    }
  }
  // Libraries find an object's own binding by its class's name.
  return Object.defineProperty(Migratable, "name", { value: Original.name });
}

/** @param {Secrets} env */
function isHeld(env) {
  return !["", "0", "false"].includes(`${env.SOLID_WORKERD_HOLD ?? ""}`.trim());
}

/** @param {{ prototype: object | null }} Original */
function heldFormOf(Original) {
  class Held extends DurableObject {
    fetch() {
      return new Response(HELD, { status: 503, headers: { "Retry-After": "60" } });
    }

    async alarm() {
      await this.ctx.storage.setAlarm(Date.now() + ALARM_DELAY_MS);
    }

    /** @param {WebSocket} socket */
    webSocketMessage(socket) {
      socket.close(SERVICE_RESTART, HELD);
    }

    webSocketClose() {}

    webSocketError() {}
  }
  for (let { prototype } = Original; prototype !== null; prototype = Object.getPrototypeOf(prototype)) {
    for (const name of Object.getOwnPropertyNames(prototype)) {
      if (name in Held.prototype || name === "ctx" || name === "env") continue;
      Reflect.set(Held.prototype, name, () => Promise.reject(new Error(HELD)));
    }
  }
  return Held;
}

/**
 * On the instance, since the class may have its `fetch` as a field.
 * @param {object} object @param {DurableObjectState} ctx @param {Secrets} env
 */
function withExport(object, ctx, env) {
  const own = Reflect.get(object, "fetch");
  /** @param {Request | undefined} request @param {unknown[]} rest */
  function fetch(request, ...rest) {
    if (request?.url === EXPORT_URL) return serveExport(request, ctx, env);
    if (own === undefined) throw new Error("Handler does not export a fetch() function.");
    return own.call(object, request, ...rest);
  }
  return Object.defineProperty(object, "fetch", { value: fetch, writable: true, configurable: true });
}

/** @param {Request} request @param {DurableObjectState} ctx @param {Secrets} env */
async function serveExport(request, ctx, env) {
  if (request.method === "OPTIONS") return new Response(null, { status: 204, headers: { [WRAPPER_HEADER]: "1" } });
  const refused = await checkSecret(request, env, "The original Worker");
  if (refused) return refused;
  /** @type {{ after: string | null }} */
  const { after } = await request.json();
  // A throw in here would reset the object.
  return ctx.blockConcurrencyWhile(() => readPage(ctx.storage, after).catch((error) => refusal(502, `${error}`)));
}

/** @param {DurableObjectStorage} storage @param {string | null} after */
async function readPage(storage, after) {
  /** @type {[key: string, base64: string][]} */
  const entries = [];
  let characters = 0;
  /** @param {boolean} done */
  const page = async (done) => Response.json({ entries, alarm: await storage.getAlarm(), done });
  for (;;) {
    const startAfter = entries.at(-1)?.[0] ?? after ?? undefined;
    const listed = await storage.list({ startAfter, limit: KEYS_PER_LIST, noCache: true });
    if (listed.size === 0) return page(true);
    for (const [key, value] of listed) {
      if (characters >= PAGE_CHARACTERS || entries.length >= PAGE_KEYS) return page(false);
      try {
        const text = await serialize(value);
        entries.push([key, text]);
        characters += key.length + text.length;
      } catch (error) {
        return refusal(422, `The value of ${JSON.stringify(key)} cannot be exported: ${/** @type {Error} */ (error).message}`);
      }
    }
  }
}
