// A real Chromium.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  assert.ok(found, "chromium is not on PATH: install it (apt-get install chromium), or set CHROMIUM to its path");
  return found;
}

/** A new profile, whose `pageErrors` collects what its pages throw. The browser closes when the test `t` ends. */
export async function openBrowser(t, options) {
  const launched = await chromium.launch({ executablePath: findChromium(), args: OFFLINE });
  t.after(() => launched.close());
  const browser = Object.assign(await launched.newContext(options), { pageErrors: [] });
  browser.setDefaultTimeout(60_000);
  browser.on("weberror", (error) => browser.pageErrors.push(error.error()));
  return browser;
}
