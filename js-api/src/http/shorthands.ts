// `get`, `put` and `delete`, which fetchers have before the compatibility date 2024-03-26.
import { fetchOver } from "./fetch.ts";
import { Fetcher, routeOf } from "./fetcher.ts";
import type { Response } from "./response.ts";

function assertOk(method: string, { ok, status, statusText }: Response): void {
  if (!ok) throw new Error(`HTTP ${method} request failed: ${status} ${statusText}`);
}

const shorthands = {
  async get(url: string, type = "text"): Promise<unknown> {
    const response = await fetchOver(routeOf(this), "Fetcher", [`${url}`]);
    if (response.status === 404 || response.status === 410) return null;
    assertOk("GET", response);
    if (type === "stream") return response.body;
    if (type === "text" || type === "arrayBuffer" || type === "json") return response[type]();
    throw new TypeError('Unknown response type. Possible types are "text", "arrayBuffer", "json", and "stream".');
  },

  async put(url: string, body: unknown, options?: { expiration?: number; expirationTtl?: number }): Promise<void> {
    let target = `${url}`;
    for (const [name, value] of [["expiration", options?.expiration], ["expiration_ttl", options?.expirationTtl]]) {
      if (value !== undefined) target += `${target.includes("?") ? "&" : "?"}${name}=${Number(value) | 0}`;
    }
    assertOk("PUT", await fetchOver(routeOf(this), "Fetcher", [target, { method: "PUT", body }]));
  },

  async delete(url: string): Promise<void> {
    assertOk("DELETE", await fetchOver(routeOf(this), "Fetcher", [`${url}`, { method: "DELETE" }]));
  },
};

export function addShorthands(): void {
  Object.defineProperties(Fetcher.prototype, Object.getOwnPropertyDescriptors(shorthands));
}
