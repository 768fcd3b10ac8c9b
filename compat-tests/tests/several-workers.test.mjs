import assert from "node:assert/strict";
import { test } from "node:test";
import { Cluster } from "../lib/cluster.mjs";
import { config, Project, until } from "../lib/project.mjs";

const BOTH = ["-c", "shop/wrangler.json", "-c", "stock/wrangler.json"];

const SHOP = `
  globalThis.owner = "shop";
  const routes = {
    fetch: async (env) => (await env.STOCK.fetch("https://stock/hello")).text(),
    rpc: (env) => env.ADMIN.describe(),
    add: (env) => env.SHELVES.getByName("a").add(),
    id: (env) => env.SHELVES.idFromName("a").toString(),
    callback: (env, ctx) => env.SHELVES.getByName("a").ask(ctx.exports.Till({})),
    throws: (env) => env.ADMIN.fail(),
    env: (env) => ({ key: env.KEY, stockKey: env.STOCK_KEY }),
  };
  import { WorkerEntrypoint } from "cloudflare:workers";
  export class Till extends WorkerEntrypoint { who() { return globalThis.owner; } }
  export default {
    async fetch(request, env, ctx) {
      const answer = async () => routes[new URL(request.url).pathname.slice(1)](env, ctx);
      return Response.json(await answer().catch((error) => error.message));
    },
  };`;

const stockCode = (greeting = "hello") => `import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";
  export class Admin extends WorkerEntrypoint {
    describe() {
      return { props: this.ctx.props, owner: globalThis.owner, key: this.env.KEY, stockKey: this.env.STOCK_KEY, hasBuffer: typeof Buffer };
    }
    fail(): never { throw new Error("out of stock"); }
  }
  export class Shelf extends DurableObject {
    add() { const { kv } = this.ctx.storage; kv.put("n", (kv.get("n") ?? 0) + 1); return kv.get("n"); }
    ask(till) { return till.who(); }
  }
  export default {
    async fetch(request, env) {
      const id = env.Shelf.idFromName("a");
      return new Response(["${greeting}", id, await env.Shelf.get(id).add()].join(" "));
    },
  };`;

function newProject(t, { shop, stock } = {}) {
  return new Project(t, {
    "shop/src/index.ts": SHOP,
    "shop/wrangler.json": config([], {
      name: "shop",
      compatibility_date: "2026-01-01",
      services: [
        { binding: "STOCK", service: "stock" },
        { binding: "ADMIN", service: "stock", entrypoint: "Admin", props: { role: "shop" } },
      ],
      durable_objects: { bindings: [{ name: "SHELVES", class_name: "Shelf", script_name: "stock" }] },
      ...shop,
    }),
    "stock/src/index.ts": stockCode(),
    "stock/wrangler.json": config(["Shelf"], { name: "stock", compatibility_flags: ["nodejs_compat"], ...stock }),
  });
}

async function checkBindings(server) {
  const id = await server.json("/id");
  assert.equal(await server.json("/add"), 1);
  assert.equal(await server.json("/fetch"), `hello ${id} 2`);
  assert.deepEqual(await server.json("/rpc"), { props: { role: "shop" }, hasBuffer: "function" });
  assert.equal(await server.json("/callback"), "shop");
}

test("Workers call each other's entrypoints and objects, and each keeps its own globals and flags", async (t) => {
  const server = await newProject(t).dev([...BOTH, "--var", "KEY:only-the-first"]);
  await checkBindings(server);
  assert.equal(await server.json("/throws"), "out of stock");
  await server.waitFor(/at Admin\.fail \(stock\/src\/index\.ts:6:/);
});

test("the warning about a flag that has no effect names the Worker that set it", async (t) => {
  const server = await newProject(t, { stock: { compatibility_flags: ["allow_irrevocable_stub_storage"] } }).dev(BOTH);
  await server.waitFor(/stock: the compatibility setting allow_irrevocable_stub_storage is not supported/);
  assert.doesNotMatch(server.output, /shop: the compatibility setting/);
});

test("the same holds for bundles, and on a cluster whose objects are on another node", async (t) => {
  const project = newProject(t);
  for (const name of ["shop", "stock"]) {
    assert.equal((await project.run(["build", "-c", `${name}/wrangler.json`, "-o", `${name}.bundle`])).code, 0);
  }
  const cluster = await Cluster.create(t, project, "postgres");
  await cluster.start("objects", ["--", "shop.bundle", "stock.bundle"]);
  await checkBindings(await cluster.start("front", ["--no-objects", "shop.bundle", "stock.bundle"]));
});

test("a save in any Worker reloads, and one that fails to start is named and replaces nothing", async (t) => {
  const project = newProject(t);
  const server = await project.dev(BOTH);
  project.write({ "stock/src/index.ts": stockCode("changed") });
  await until(async () => (await server.json("/fetch")).startsWith("changed"));
  project.write({ "stock/src/index.ts": `${stockCode("broken")}; throw new Error("no start");` });
  await server.waitFor(/The Worker stock failed to start\. Uncaught Error: no start/);
  assert.match(await server.json("/fetch"), /^changed/);
});

test("a secret goes to the Workers that require it, or else to the first", async (t) => {
  const project = newProject(t, { stock: { secrets: { required: ["STOCK_KEY"] } } });
  project.write({ "secrets/KEY": "one", "secrets/STOCK_KEY": "two" });
  const server = await project.serve([...BOTH, "--secrets-dir", "secrets"]);
  assert.deepEqual(await server.json("/env"), { key: "one" });
  const { key, stockKey } = await server.json("/rpc");
  assert.deepEqual([key, stockKey], [undefined, "two"]);
});

test("a binding to a Worker that is not running throws, and a mistake between two that are stops the start", async (t) => {
  const project = newProject(t);
  const alone = await project.dev(BOTH.slice(0, 2));
  assert.match(alone.output, /The Worker "stock" is not running/);
  for (const path of ["/rpc", "/add"]) assert.match(await alone.json(path), /Worker "stock", which this server was not given/);
  await alone.stop();

  assert.match((await project.run(["dev", ...BOTH, ...BOTH.slice(2)])).output, /More than one Worker is named stock/);
  project.write({ "stock/wrangler.json": config([], { name: "stock" }) });
  assert.match((await project.run(["dev", ...BOTH])).output, /shop binds SHELVES to the class Shelf, which stock does not declare/);
});

test("a transferred class takes its objects to its new Worker", async (t) => {
  const project = newProject(t);
  const before = await project.dev(BOTH);
  const id = await before.json("/id");
  assert.equal(await before.json("/add"), 1);
  await before.stop();

  project.write({
    "shop/src/index.ts": `${SHOP}; export { Shelf as Rack } from "../../stock/src/index.ts";`,
    "shop/wrangler.json": config([], {
      name: "shop",
      durable_objects: { bindings: [{ name: "SHELVES", class_name: "Rack" }] },
      migrations: [{ tag: "v1", transferred_classes: [{ from_script: "stock", from: "Shelf", to: "Rack" }] }],
    }),
  });
  assert.match((await project.run(["dev", ...BOTH])).output, /stock still binds/);
  project.write({ "stock/wrangler.json": config(["Shelf"], { name: "stock", durable_objects: { bindings: [] } }) });
  const after = await project.dev(BOTH);
  assert.deepEqual([await after.json("/id"), await after.json("/add")], [id, 2]);
});

const CLOUDFLARE_ONLY = {
  "wrangler.json": config(["Box"], {
    ai: { binding: "AI" },
    vectorize: [{ binding: "INDEX", index_name: "docs" }],
    browser: { binding: "BROWSER" },
    send_email: [{ name: "MAIL" }],
    containers: [{ class_name: "Box", image: "./Dockerfile" }],
  }),
  "src/index.ts": `
    import { EmailMessage } from "cloudflare:email";
    import { DurableObject } from "cloudflare:workers";
    export class Box extends DurableObject { run() { return this.ctx.container.start(); } }
    export default {
      async fetch(request, env) {
        const uses = [
          () => env.AI.run("model", { prompt: "hi" }),
          () => env.INDEX.query([1]),
          async () => (await env.BROWSER.fetch("https://browser/v1/acquire")).text(),
          () => env.MAIL.send(new EmailMessage("a@example.com", "b@example.com", "Subject: hi")),
          () => env.Box.getByName("a").run(),
        ];
        return Response.json(await Promise.all(uses.map((use) => (async () => use())().catch((error) => error.message))));
      },
    };`,
};

test("what only Cloudflare can supply lets the project start, and names itself when used", async (t) => {
  const errors = await (await new Project(t, CLOUDFLARE_ONLY).dev()).json();
  const expected = [/env\.AI .*Workers AI/, /env\.INDEX .*Vectorize/, /env\.BROWSER .*Browser/, /env\.MAIL .*email/, /ctx\.container .*Containers/];
  expected.forEach((pattern, index) => assert.match(errors[index], pattern));
});

test("solid-workerd.jsonc points such bindings at stand-ins", async (t) => {
  const service = { service: "local" };
  const standIns = { AI: { ...service, entrypoint: "Ai", props: { by: "me" } }, BROWSER: service, MAIL: service, Box: { ...service, class_name: "Sandbox" } };
  const project = new Project(t, {
    ...CLOUDFLARE_ONLY,
    "solid-workerd.jsonc": `\ufeff// Saved on Windows.\r\n{ "stand_ins": ${JSON.stringify(standIns)},\r\n}`,
    "local/wrangler.json": config(["Sandbox"], { name: "local" }),
    "local/src/index.ts": `
      import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";
      export class Ai extends WorkerEntrypoint { run(model, { prompt }) { return [model, prompt, this.ctx.props.by].join(); } }
      export class Sandbox extends DurableObject { run() { return "ran"; } }
      export default class extends WorkerEntrypoint {
        fetch(request) { return new Response(request.url); }
        send({ to, raw }) { return to + " " + raw; }
      }`,
  });
  const configs = ["-c", "wrangler.json", "-c", "local/wrangler.json"];
  const server = await project.dev(configs);
  const [ai, index, ...rest] = await server.json();
  assert.deepEqual([ai, ...rest], ["model,hi,me", "https://browser/v1/acquire", "b@example.com Subject: hi", "ran"]);
  assert.match(index, /Vectorize/);
  assert.doesNotMatch(server.output, /using env\.AI throws/);
  await server.stop();

  project.write({ "solid-workerd.jsonc": { stand_ins: { AI: { entrypoint: "Ai" } } } });
  const { code, output } = await project.run(["dev", ...configs]);
  assert.equal(code, 1);
  assert.match(output, /service[^]*solid-workerd\.jsonc/);
});

test("under dev the first Worker's build command runs alone, and then the others' side by side", async (t) => {
  // Each of the later two ends only once the other has begun.
  const meet = (own, other) => `test -e first.done && touch ${own}.begun && until test -e ${other}.begun; do sleep 0.02; done`;
  const commands = { first: "sleep 0.2 && touch first.done", second: meet("second", "third"), third: meet("third", "second") };
  const configs = Object.entries(commands).map(([name, command]) => [`${name}.json`, config([], { name, build: { command } })]);
  const project = new Project(t, { ...Object.fromEntries(configs), "src/index.ts": `export default { fetch: () => new Response("built") };` });
  const server = await project.dev(configs.flatMap(([file]) => ["--config", file]));
  assert.equal(await server.text(), "built");
});
