import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";

export class Counter extends DurableObject {
  async query() {
    return [this.ctx.storage.sql.exec("SELECT 1 AS n").one().n, (await import("./package.cjs")).default.word];
  }
}

export class Named extends WorkerEntrypoint {
  givenProps() {
    return this.ctx.props;
  }
}

export default {
  fetch: () => new Response("main"),
  queue: (batch, env) => env.KV.put("job", batch.messages[0].body),
};
