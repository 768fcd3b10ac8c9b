// POST /<class>/<name> with [method, ...values] calls that method.
import { DurableObject } from "cloudflare:workers";
import { mailboxOf } from "solid:objects";

export class Part extends DurableObject {
  set(key, value) {
    this.ctx.storage.kv.put(key, value);
  }

  keys() {
    return Object.fromEntries(this.ctx.storage.kv.list());
  }

  /** `path` is the names of facets, one inside another. */
  inside([name, ...path], method, ...values) {
    const facet = this.ctx.facets.get(name, () => ({ class: this.ctx.exports.Part }));
    return path.length ? facet.inside(path, method, ...values) : facet[method](...values);
  }

  storage(method, ...values) {
    return this.ctx.storage[method](...values);
  }
}

export class Old extends Part {}

export class Box extends Part {
  #table() {
    const { sql } = this.ctx.storage;
    sql.exec("CREATE TABLE IF NOT EXISTS items (id INTEGER PRIMARY KEY, body TEXT)");
    return sql;
  }

  /** The row holds `text`, `times` over. */
  write(id, text, times) {
    this.#table().exec("REPLACE INTO items VALUES (?, ?)", id, text.repeat(times));
  }

  remove(id) {
    this.#table().exec("DELETE FROM items WHERE id = ?", id);
  }

  deleteFacet(name) {
    this.ctx.facets.delete(name);
  }

  /** It writes nothing. */
  async state(facetPaths = []) {
    const { sql } = this.ctx.storage;
    const hasTable = sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'items'").toArray().length > 0;
    const rows = {};
    for (const { id, body } of hasTable ? sql.exec("SELECT * FROM items") : []) {
      const text = body.slice(0, body.indexOf(";") + 1);
      rows[id] = body === text.repeat(body.length / text.length) ? [text, body.length / text.length] : body;
    }
    const facets = {};
    for (const path of facetPaths) {
      using keys = await this.inside(path.split("/"), "keys");
      facets[path] = keys;
    }
    return { rows, keys: this.keys(), alarm: await this.ctx.storage.getAlarm(), facets };
  }

  check() {
    return this.ctx.storage.sql.exec("PRAGMA quick_check").one().quick_check;
  }

  abort() {
    this.ctx.abort("to be restored");
  }

  node() {
    return this.env.NODE;
  }

  restoreInTransaction(bookmark) {
    return this.ctx.storage.transaction(() => this.ctx.storage.onNextSessionRestoreBookmark(bookmark));
  }

  /** The alarm is gone again before any other event can run. */
  bookmarkWithAlarm(delayMs) {
    const { storage } = this.ctx;
    return this.ctx.blockConcurrencyWhile(async () => {
      await storage.setAlarm(Date.now() + delayMs);
      const bookmark = await storage.getCurrentBookmark();
      await storage.deleteAlarm();
      return bookmark;
    });
  }

  alarm() {
    console.log(`the alarm of ${this.ctx.id.name} rang`);
  }

  send(name, value, options) {
    mailboxOf(this.ctx).send(this.env.Box.getByName(name), "receive", [value], { retry: { attempts: 10_000, delayMs: 10, maxDelayMs: 20 }, ...options });
  }

  receive(value) {
    const { kv } = this.ctx.storage;
    if (kv.get("closed")) throw new Error("not ready");
    kv.put("received", [...(kv.get("received") ?? []), value]);
  }

  remind(key) {
    mailboxOf(this.ctx).setReminder(key, 4e12, "keys");
  }

  reminders() {
    return mailboxOf(this.ctx).listReminders().map(({ key }) => key);
  }
}

export default {
  async fetch(request, env) {
    const [, binding, name] = new URL(request.url).pathname.split("/");
    const [method, ...values] = await request.json();
    try {
      return Response.json({ value: await env[binding].getByName(name)[method](...values) });
    } catch (error) {
      return Response.json({ error: error.message });
    }
  },
};
