import { createMergeableStore } from "tinybase";
import { createDurableObjectSqlStoragePersister } from "tinybase/persisters/persister-durable-object-sql-storage";
import { createDurableObjectStoragePersister } from "tinybase/persisters/persister-durable-object-storage";
import { getWsServerDurableObjectFetch, WsServerDurableObject } from "tinybase/synchronizers/synchronizer-ws-server-durable-object";

type Env = { Pantry: DurableObjectNamespace<Pantry> };

export class Pantry extends WsServerDurableObject<Env> {
  /** Each pantry's name picks one of TinyBase's three ways of storing. */
  createPersister() {
    const { id, storage } = this.ctx;
    const store = createMergeableStore();
    if (id.name === "keys") return createDurableObjectStoragePersister(store, storage);
    return createDurableObjectSqlStoragePersister(store, storage.sql, id.name === "rows" ? { mode: "fragmented" } : "pantry");
  }

  async report() {
    const persister = await this.createPersister().load();
    const stored = JSON.parse(persister.getStore().getTablesJson());
    await persister.destroy();
    return { clients: this.getClientIds().length, stored };
  }
}

const synchronize = getWsServerDurableObjectFetch("Pantry");

export default {
  async fetch(request, env) {
    const name = new URL(request.url).searchParams.get("report");
    return name ? Response.json(await env.Pantry.getByName(name).report()) : synchronize(request, env);
  },
} satisfies ExportedHandler<Env>;
