// Stores the sample and seeded values under their names, and describes what it reads back.
import { DurableObject } from "cloudflare:workers";
import { describe, SAMPLES, seededValue } from "../../probes/serialization/src/values.js";

const MAKERS = new Map([
  ...Object.entries(SAMPLES),
  ...Array.from({ length: 24 }, (_, seed) => [`seed ${seed}`, () => seededValue(seed)]),
]);

export class Store extends DurableObject {
  put() {
    for (const [name, make] of MAKERS) this.ctx.storage.kv.put(name, { value: make() });
  }

  /** Leaves free pages for the test's own rows: the server does not notice a file that grew behind its back. */
  makeRoom() {
    this.ctx.storage.kv.put("room", new ArrayBuffer(2_000_000));
    this.ctx.storage.kv.delete("room");
  }

  /** Each stored value's description, beside that of a fresh clone. */
  read() {
    const stored = [...MAKERS.keys()].map((name) => describe(this.ctx.storage.kv.get(name).value));
    return { stored, fresh: [...MAKERS.values()].map((make) => describe(structuredClone(make()))) };
  }

  /** How many keys hold something readable, and how many do not. */
  survey(keys) {
    const counts = { readable: 0, refused: 0 };
    for (const key of keys) {
      try {
        this.ctx.storage.kv.get(key);
        counts.readable++;
      } catch {
        counts.refused++;
      }
    }
    return counts;
  }
}

export default {
  async fetch(request, env) {
    const argument = request.body && (await request.json());
    return Response.json((await env.Store.getByName("one")[new URL(request.url).pathname.slice(1)](argument)) ?? null);
  },
};
