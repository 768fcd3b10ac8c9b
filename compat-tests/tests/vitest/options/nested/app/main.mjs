import { DurableObject, WorkflowEntrypoint } from "cloudflare:workers";

export class Unbound extends DurableObject {
  size() {
    return this.ctx.storage.sql.databaseSize;
  }
}

export class Flow extends WorkflowEntrypoint {
  run(event, step) {
    return step.do("double", async () => event.payload * 2);
  }
}

export default {};
