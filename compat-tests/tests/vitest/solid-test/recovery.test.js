import { runInDurableObject } from "cloudflare:test";
import { clock, crash } from "solid:test";
import { expect, it } from "vitest";
import { DAY, HOUR, thing } from "./support.js";

const inStorage = (use) => runInDurableObject(thing(), (_, { storage }) => use(storage));

async function restoreTo(bookmark) {
  await inStorage((storage) => storage.onNextSessionRestoreBookmark(bookmark));
  await crash(thing());
}

it("dates commits by the test's clock", async () => {
  await thing().add();
  await clock.advance(DAY);
  await thing().add();
  await clock.advance(DAY);
  await thing().add();
  await restoreTo(await inStorage((storage) => storage.getBookmarkForTime(Date.now() - HOUR)));
  expect(await thing().count()).toBe(2);
});

it("keeps a facet's commits apart while the clock stands still", async () => {
  const bookmarks = [];
  for (let count = 0; count < 3; count++) {
    await thing().inFacet("add");
    bookmarks.push(await inStorage((storage) => storage.getCurrentBookmark()));
  }
  for (const index of [1, 0, 2]) {
    await restoreTo(bookmarks[index]);
    expect(await thing().inFacet("count")).toBe(index + 1);
  }
});
