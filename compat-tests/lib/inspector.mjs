// A project for the inspector to show, and calls to it and to the inspector.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { config } from "./project.mjs";

export const SHOP = {
  "wrangler.json": config(["Cart", "Room", "PriceWatch"], {
    name: "shop",
    main: "shop.js",
    queues: {
      producers: [{ binding: "EMAILS", queue: "emails" }],
      consumers: [{ queue: "emails", max_retries: 0, max_batch_timeout: 0, dead_letter_queue: "emails-failed" }],
    },
  }),
  "shop.js": readFileSync(join(import.meta.dirname, "../tests/fixtures/shop.js")),
};

export const post = (server, path, body) => server.json(path, { method: "POST", body: JSON.stringify(body) });
export const cart = (server, name, ...call) => post(server, "/", ["Cart", name, ...call]);

/** What `server` printed of its inspector. `serve` prints no token, so that must be given. */
export async function inspectorOf(server, givenToken) {
  const [, address, url, token = givenToken] = await server.waitFor(/Inspector on ((http:\/\/[^\s/]+)(?:\/#token=(\w+))?)\n/);
  const call = async (name, parameters = {}) => {
    const response = await fetch(`${url}/api/${name}`, { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(parameters) });
    const text = await response.text();
    assert.equal(response.status, 200, text);
    return JSON.parse(text);
  };
  return { address, url, token, call };
}
