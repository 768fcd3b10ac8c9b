// `dev` from launch to an object's first reply, and from a save to the new code's first reply.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { newFolder, startCommand } from "./servers.mjs";

const COUNTER = join(import.meta.dirname, "../examples/counter");
const SETTLE_MS = 1000;

const entry = (version) => `
import { DurableObject } from "cloudflare:workers";
import { helpers } from "./library";
export class Counter extends DurableObject {
  visit() {
    this.ctx.storage.kv.put("visited", true);
    return "version ${version} " + helpers.length;
  }
}
export default { fetch: async (_: Request, env: any) => new Response(await Object.values<any>(env)[0].getByName("a").visit()) };`;

/** Distinct functions, all of them reachable. */
function library(bytes) {
  const helper = (n) => `function helper${n}(input: { id: number; tags: string[] }) {
  if (input.id % ${n + 2} === 0) return input.tags.map((tag) => tag.toUpperCase() + "-${n}").join(", ");
  return JSON.stringify({ ...input, step: ${n}, label: "helper number ${n} did not apply" });
}\n`;
  const numbers = Array.from({ length: Math.ceil(bytes / 250) }, (_, n) => n);
  return `${numbers.map(helper).join("")}export const helpers = [${numbers.map((n) => `helper${n}`)}];`;
}

/** Gives `{ start, reload }` in milliseconds. The project is new each time, so no cache of an earlier run applies. */
export async function measureDev(program, libraryBytes) {
  const cwd = newFolder();
  cpSync(COUNTER, cwd, { recursive: true, filter: (path) => !path.includes(".solid-workerd") });
  writeFileSync(join(cwd, "src/library.ts"), library(libraryBytes));
  writeFileSync(join(cwd, "src/index.ts"), entry(1));
  const server = await startCommand(program, ["dev"], { cwd });
  try {
    await sleep(SETTLE_MS);
    const saved = performance.now();
    writeFileSync(join(cwd, "src/index.ts"), entry(2));
    await server.waitForReply("/", (text) => text?.startsWith("version 2"));
    return { start: server.startMs, reload: performance.now() - saved };
  } finally {
    await server.kill();
  }
}
