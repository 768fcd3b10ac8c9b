// The module `solid:test`. types/solid-test.d.ts describes it.
export { clock } from "./clock.ts";
export { crash, crashAfterNextCommit, failNextCommit } from "./faults.ts";
