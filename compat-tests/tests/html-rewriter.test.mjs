import assert from "node:assert/strict";
import { test } from "node:test";
import { config, Project } from "../lib/project.mjs";

const WORKER = `
const ROW = new TextEncoder().encode("<p>row</p>".repeat(1000));
const growing = () => new HTMLRewriter().on("p", { element: (p) => void p.append("x".repeat(100)) });
const outcome = async (run) => { try { return new Response(await run()); } catch (error) { return new Response(String(error)); } };

const cases = {
  longer: () => growing().transform(new Response("<p></p>", { headers: { "content-length": "7" } })),
  failedInput: () => outcome(() => growing().transform(new Response(new ReadableStream({ pull: (c) => c.error(new RangeError("no")) }))).text()),
  async writtenFirst() {
    const { readable, writable } = new TransformStream();
    const response = new HTMLRewriter().transform(new Response(readable));
    const writer = writable.getWriter();
    for (let i = 0; i < 3; i++) await writer.write(ROW);
    await writer.close();
    return response;
  },
  async slowReader() {
    let pulls = 0;
    const reader = growing().transform(new Response(new ReadableStream({ pull: (c) => (pulls++, c.enqueue(ROW)) }))).body.getReader();
    for (let i = 0; i < 10; i++) await reader.read();
    await scheduler.wait(100);
    return Response.json(pulls);
  },
  async abandoned() {
    for (let i = 0; i < 500; i++) new HTMLRewriter().on("p", { element: () => new Promise(() => {}) }).transform(new Response("<p>"));
    await scheduler.wait(1);
    return new Response("left");
  },
  cancelledByHandler: () => outcome(async () => {
    const { promise, resolve } = Promise.withResolvers();
    const element = (p) => { reader.cancel(); resolve(outcome(() => p.tagName)); };
    const reader = new HTMLRewriter().on("p", { element }).transform(new Response("x<p><p>")).body.getReader();
    return (await promise).text();
  }),
  selector: async (request) => outcome(async () => new HTMLRewriter().on(await request.text(), { element() {} }).transform(new Response("<a><a>")).text()),
};
export default { fetch: (request) => cases[new URL(request.url).pathname.slice(1)](request) };`;

test("HTMLRewriter", async (t) => {
  const server = await new Project(t, { "wrangler.json": config(), "src/index.ts": WORKER }).dev();

  await t.test("a page that has grown is not cut at its old length", async () => {
    assert.equal(await server.text("/longer"), `<p>${"x".repeat(100)}</p>`);
  });

  await t.test("an input that fails makes the output fail", async () => {
    assert.equal(await server.text("/failedInput"), "RangeError: no");
  });

  await t.test("a small input can be written in full before the output is read", async () => {
    assert.equal(await server.text("/writtenFirst"), "<p>row</p>".repeat(3000));
  });

  await t.test("an endless input is read only as fast as the output", async () => {
    assert.ok((await server.json("/slowReader")) < 16);
  });

  await t.test("transforms that wait in a handler end with their request", async () => {
    // More than the stacks that Linux lets one process map at a time.
    for (let i = 0; i < 70; i++) assert.equal(await server.text("/abandoned"), "left");
  });

  await t.test("a handler that cancels its own output loses its token", async () => {
    assert.match(await server.text("/cancelledByHandler"), /token is no longer valid/);
  });

  await t.test("the deepest selectors that are allowed work, and deeper ones are refused", async () => {
    const select = (body) => server.text("/selector", { method: "POST", body });
    const nested = (depth) => `${":not(".repeat(depth)}a${")".repeat(depth)}`;
    for (const selector of [nested(256), "a ".repeat(8192)]) assert.equal(await select(selector), "<a><a>");
    for (const selector of [nested(257), "a ".repeat(8193)])
      assert.match(await select(selector), /A selector may have at most/);
  });
});
