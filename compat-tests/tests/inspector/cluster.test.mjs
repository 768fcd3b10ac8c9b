// One node's inspector shows and changes the whole cluster.
import assert from "node:assert/strict";
import { test } from "node:test";
import { openBrowser } from "../../lib/browser.mjs";
import { Cluster } from "../../lib/cluster.mjs";
import { cart, inspectorOf, post, SHOP } from "../../lib/inspector.mjs";
import { Project, until } from "../../lib/project.mjs";

const TOKEN = "t".repeat(32);

test("a node's inspector lists the nodes, and restores an object of another", async (t) => {
  const cluster = await Cluster.create(t, new Project(t, SHOP));
  const owner = await cluster.start("owner");
  const door = await cluster.start("door", ["--no-objects", "--ui-port", "0"], { env: { SOLID_WORKERD_UI_TOKEN: TOKEN } });
  await post(owner, "/carts", ["one", "two"]);
  await cart(owner, "one", "put", "currency", "JPY");

  const browser = await openBrowser(t, { reducedMotion: "reduce" });
  const page = await browser.newPage();
  const rows = (name) => page.getByRole("table", { name, exact: true }).locator("tbody tr");
  const untilRows = (name, count) => until(async () => (await rows(name).count()) === count, { what: () => `${count} rows in ${name}` });
  await page.goto(`${(await inspectorOf(door, TOKEN)).url}/#/nodes`);
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await untilRows("Nodes", 2);

  await page.getByRole("link", { name: "Cart" }).first().click();
  await untilRows("Objects", 2);
  await page.getByRole("link", { name: "one", exact: true }).click();
  await page.getByRole("link", { name: "History" }).click();
  await untilRows("History", 2);
  await rows("History").last().getByRole("button").click();
  await page.getByRole("dialog").getByRole("button", { name: "Restore" }).click();
  await page.getByRole("status", { name: "Outcome" }).getByText("Restored.").waitFor();
  assert.equal(await cart(owner, "one", "get", "currency"), "EUR");
  assert.deepEqual(browser.pageErrors, []);
});
