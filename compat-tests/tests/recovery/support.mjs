import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { config, Project } from "../../lib/project.mjs";

export function recoveryProject(t) {
  const migrations = [{ tag: "v1", new_sqlite_classes: ["Box"], new_classes: ["Old"] }];
  return new Project(t, {
    "wrangler.json": config(["Box", "Old"], { main: "worker.js", migrations }),
    "worker.js": readFileSync(join(import.meta.dirname, "worker.js")),
  });
}

/** The methods of worker.js's object, on `object.server`, with shorthands for those of its storage. */
export function objectOn(server, name, binding = "Box") {
  const object = {
    server,
    async call(...call) {
      const { value, error } = await object.server.json(`/${binding}/${name}`, { method: "POST", body: JSON.stringify(call) });
      if (error !== undefined) throw new Error(error);
      return value;
    },
    keys: () => object.call("keys"),
    bookmark: () => object.call("storage", "getCurrentBookmark"),
    bookmarkAt: (timeMs) => object.call("storage", "getBookmarkForTime", timeMs),
    request: (bookmark) => object.call("storage", "onNextSessionRestoreBookmark", bookmark),
    abort: () => assert.rejects(object.call("abort"), /to be restored/),
    async restore(bookmark) {
      const undo = await object.request(bookmark);
      await object.abort();
      return undo;
    },
  };
  return object;
}
