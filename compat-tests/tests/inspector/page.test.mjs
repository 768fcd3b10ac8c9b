// The inspector's main paths, in a real browser.
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { test } from "node:test";
import { openBrowser } from "../../lib/browser.mjs";
import { cart, inspectorOf, post, SHOP } from "../../lib/inspector.mjs";
import { freePort } from "../../lib/ports.mjs";
import { Project, until } from "../../lib/project.mjs";

const MARKUP = `<img src="data:," onerror="document.title = 'run'"><b>bold</b>`;

test("the inspector", async (t) => {
  const project = new Project(t, SHOP);
  const flags = ["--ui-port", String(await freePort())];
  let server = await project.dev(flags);
  const inspector = await inspectorOf(server);
  const browser = await openBrowser(t, { viewport: { width: 1100, height: 700 }, reducedMotion: "reduce" });
  const page = await browser.newPage();
  const requested = new Set();
  page.on("request", (request) => requested.add(new URL(request.url()).origin));

  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const sees = (text) => page.getByRole("main").getByText(text).first().waitFor();
  const told = (text) => page.getByRole("status", { name: "Outcome" }).getByText(text).waitFor();
  const heading = (name) => page.getByRole("heading", { level: 1, name, exact: true }).waitFor();
  const click = (name) => page.getByRole("main").getByRole("button", { name, exact: true }).first().click();
  const agree = (name) => page.getByRole("dialog").getByRole("button", { name }).click();
  const rows = (name) => page.getByRole("table", { name, exact: true }).locator("tbody tr");
  const untilRows = (name, count) => until(async () => (await rows(name).count()) === count, { what: () => `${count} rows in ${name}` });
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  const visit = (fragment) => page.evaluate((hash) => (location.hash = hash), fragment);
  const visitCart = async (name, tab) => {
    await visit(`/classes/shop/Cart/${(await inspector.call("show", { class: "Cart", name })).id}/${tab}`);
    await heading(name);
  };

  await t.test("asks for the token, and takes it from the printed address", async () => {
    await page.goto(inspector.url);
    await page.getByLabel("Token").fill("wrong");
    await press("Enter");
    await sees("That is not this server's token.");
    await page.goto(inspector.address);
    await sees("No object has run yet");
    assert.equal(page.url(), `${inspector.url}/#/`);
    assert.deepEqual(await browser.cookies(), []);
  });

  await t.test("pages, searches and opens objects by keyboard, and goes back", async () => {
    await post(server, "/carts", Array.from({ length: 59 }, (_, i) => `guest-${i}`));
    await cart(server, "ada", "add", "T1", "Teapot");
    await press("g", "c");
    await untilRows("Classes", 3);
    await press("j");
    assert.equal(await focused(), "Cart");
    await press("Enter");
    await untilRows("Objects", 50);
    await press("n");
    await untilRows("Objects", 10);
    await page.goBack();
    await untilRows("Objects", 50);
    await press("/", "a", "d", "a");
    await untilRows("Objects", 1);
    await press("ArrowDown", "Enter");
    await heading("ada");
    await sees("Teapot");
    await page.reload();
    await sees("Teapot");
  });

  await t.test("shows new rows without moving the focus", async () => {
    await press("j");
    await cart(server, "ada", "add", "K2", "Kettle");
    await sees("Kettle");
    await press("Enter");
    await page.getByRole("dialog", { name: "Row 1" }).getByText("Teapot").waitFor();
    await press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    assert.equal(await focused(), "1");
  });

  await t.test("runs SQL, and writes only once that is switched on", async () => {
    await press("2");
    const run = async (sql) => {
      await page.getByRole("textbox", { name: "SQL" }).fill(sql);
      await press("Control+Enter");
    };
    await run("SELECT sum(cents) AS total, 9007199254740993 AS big FROM items");
    await page.getByRole("cell", { name: "9007199254740993" }).waitFor();
    await run("DELETE FROM items WHERE sku = 'K2'");
    await page.getByRole("alert").waitFor();
    assert.deepEqual(await cart(server, "ada", "titles"), ["Teapot", "Kettle"]);
    await page.getByRole("switch", { name: "Allow writes" }).check();
    await click("Run");
    await sees("Committed");
    assert.deepEqual(await cart(server, "ada", "titles"), ["Teapot"]);
    await press("/", "Alt+ArrowUp");
    assert.match(await page.getByRole("textbox", { name: "SQL" }).inputValue(), /^SELECT sum/);
    await press("Escape");
  });

  await t.test("restores a point of the history, and undoes that", async () => {
    await press("5");
    await untilRows("History", 3);
    await press("j", "j", "Enter");
    await page.getByRole("dialog").waitFor();
    assert.equal(await focused(), "Cancel");
    await press("Tab", "Enter");
    await told("Restored.");
    assert.deepEqual(await cart(server, "ada", "titles"), ["Teapot", "Kettle"]);
    await click("Undo");
    await agree("Undo");
    await told("Undone.");
    assert.deepEqual(await cart(server, "ada", "titles"), ["Teapot"]);
  });

  await t.test("decodes values, runs the alarm, pauses, evicts, downloads and deletes", async () => {
    await cart(server, "ada", "signIn", "ada@example.com");
    await cart(server, "ada", "expireIn", 3_600_000);
    await visitCart("ada", "values");
    await click("customer");
    await page.getByRole("dialog").getByText(`credit: Map { "EUR" => 1250n }`).waitFor();
    await agree("Close");
    await click("Run alarm");
    await until(() => cart(server, "ada", "get", "expired"));

    await click("Pause");
    await agree("Pause");
    await sees("This object is paused");
    await assert.rejects(cart(server, "ada", "titles"), /paused/);
    await click("Resume");
    await told("Resumed.");
    await cart(server, "ada", "titles");
    await click("Evict");
    await sees("Asleep");

    const [download] = await Promise.all([page.waitForEvent("download"), click("Download the SQLite file")]);
    const copy = new DatabaseSync(await download.path());
    assert.equal(copy.prepare("SELECT title FROM items").get().title, "Teapot");
    copy.close();

    await click("Delete");
    await agree("Cancel");
    assert.equal(await cart(server, "ada", "get", "expired"), true);
    await click("Delete");
    await agree("Delete");
    await told("Deleted.");
    assert.equal(await cart(server, "ada", "get", "expired"), null);
  });

  await t.test("shows stored markup as text, everywhere", async () => {
    const isText = async (...addresses) => {
      for (const address of addresses) {
        await visit(address);
        await sees(MARKUP);
        assert.equal(await page.locator("main :is(img, b)").count(), 0, address);
      }
    };
    await cart(server, MARKUP, "add", MARKUP, `title ${MARKUP}`);
    await cart(server, MARKUP, "put", `key ${MARKUP}`, MARKUP);
    await cart(server, MARKUP, "checkOut", MARKUP);
    await post(server, "/email", [{ to: "<b>bold</b>" }, { to: "bo" }]);
    for (const [tab, text] of [["tables", "title"], ["values", "key"], ["events", "added title"]]) {
      await visitCart(MARKUP, tab);
      await sees(`${text} ${MARKUP}`);
      assert.equal(await page.locator("main :is(img, b)").count(), 0, tab);
    }
    await isText("/search?q=bold", "/", "/live");
  });

  await t.test("retries dead letters, and a dead letter queue's messages", async () => {
    await press("g", "d");
    await sees(`Error: ${MARKUP}`);
    await cart(server, MARKUP, "put", "mended", true);
    await click("Retry");
    await sees("There are no dead letters");
    await until(() => cart(server, MARKUP, "get", "charged"));

    await press("g", "q");
    await page.getByRole("link", { name: "emails-failed" }).click();
    await untilRows("Messages", 2);
    await sees(`{"to":"<b>bold</b>"}`);
    await cart(server, "office", "put", "mended", true);
    await click("Retry in emails");
    await agree("Retry");
    await told("Sent 2 messages back to emails.");
    await sees("No message is waiting");
    await until(async () => (await cart(server, "office", "titles").catch(() => [])).length === 2);
  });

  await t.test("has help, and a theme that outlasts a reload", async () => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await press("?");
    await agree("Close");
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
    await press("t");
    await page.reload();
    await heading("emails-failed");
    assert.equal(await background(), light);
  });

  await t.test("cannot be called by the Worker's own page", async () => {
    const other = await browser.newPage();
    await other.goto(`${server.url}/page`);
    const attempt = ({ url, token }) => fetch(`${url}/api/about`, { method: "POST", body: "{}", headers: { authorization: `Bearer ${token}` } }).then(() => "answered", () => "refused");
    assert.equal(await other.evaluate(attempt, { url: inspector.url, token: inspector.token }), "refused");
    await other.close();
  });

  await t.test("carries on after a crash", async () => {
    await visitCart("office", "tables");
    await server.kill();
    await sees("The server does not answer");
    server = await project.dev(flags);
    await cart(server, "office", "add", "S1", "Stamp");
    await sees("Stamp");
    assert.equal(await page.getByRole("alert").count(), 0);
  });

  assert.deepEqual([...requested], [inspector.url]);
  assert.deepEqual(browser.pageErrors, []);
});
