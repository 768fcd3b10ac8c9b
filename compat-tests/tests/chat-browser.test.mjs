// The chat example in a real browser. Like the other examples, it passes with SOLID_WORKERD naming Wrangler too.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { WebSocket } from "ws";
import { openBrowser } from "../lib/browser.mjs";
import { Project } from "../lib/project.mjs";

const MARKUP = `<img src="data:," onerror="document.title = 'run'"> & <b>bold</b>`;

const chat = (t) => Project.copyOf(t, join(import.meta.dirname, "../../examples/chat"));

async function enter(browser, url, name) {
  const tab = await browser.newPage();
  await tab.goto(url);
  await tab.getByLabel("Your name").fill(name);
  await tab.getByRole("button", { name: "Join" }).click();
  return tab;
}

async function say(tab, text) {
  await tab.getByLabel("Message").fill(text);
  await tab.getByRole("button", { name: "Send" }).click();
}

const sees = (tab, text) => tab.getByText(text, { exact: true }).waitFor();
const lines = (tab) => tab.locator("#messages p").allTextContents();

test("two tabs chat, keep each other's markup as text, and carry on after a crash", async (t) => {
  const project = chat(t);
  const server = await project.dev();
  const browser = await openBrowser(t, { viewport: { width: 700, height: 420 } });

  const first = await enter(browser, server.url, "first");
  await say(first, "Anyone here? 👋");
  await sees(first, "first Anyone here? 👋");
  const second = await enter(browser, server.url, "<i>second</i>");
  await sees(first, "Here: <i>second</i>, first");
  await say(second, MARKUP);
  const said = ["first Anyone here? 👋", `<i>second</i> ${MARKUP}`];
  for (const tab of [first, second]) {
    await sees(tab, said[1]);
    assert.deepEqual(await lines(tab), said);
    assert.equal(await tab.locator("img, b, i").count(), 0);
  }

  await server.kill();
  await sees(first, "Reconnecting…");
  await project.spawn(["dev", "--port", new URL(server.url).port]).ready();
  await sees(first, "Here: <i>second</i>, first");
  await say(first, "Back again");
  await sees(second, "first Back again");
  assert.deepEqual(await lines(second), [...said, "first Back again"]);
  if (process.env.SCREENSHOT) await second.screenshot({ path: process.env.SCREENSHOT });

  await second.close();
  await sees(first, "Here: first");
  assert.deepEqual(browser.pageErrors, []);
});

test("the chat refuses another site's page, and a missing name", async (t) => {
  const server = await chat(t).dev();
  const refusal = (path, options) => new Promise((resolve) => new WebSocket(server.url + path, options).on("error", resolve));
  assert.match((await refusal("/?name=a", { origin: "http://other.invalid" })).message, /403/);
  assert.match((await refusal("/?name=+")).message, /400/);
});
