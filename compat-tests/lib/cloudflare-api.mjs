// A Cloudflare account on loopback: the part of the REST API that an import reads, as its reference describes it.
// Pages are kept small, and every list has an empty page in its middle.
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { zip } from "./object-export.mjs";

export const ACCOUNT = "023e105f4ecef8ad9ca31a8372d0c353";
const PERMISSIONS = { workers: "Workers Scripts Read", storage: "Workers KV Storage Read", d1: "D1 Write", r2: "Workers R2 Storage Read" };

export const md5 = (bytes) => createHash("md5").update(bytes).digest("hex");
const sorted = (map) => [...map].sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
const json = (status, value, headers) => ({ status, body: JSON.stringify(value), headers: { "content-type": "application/json", ...headers } });
export const success = (result, result_info) => json(200, { success: true, errors: [], messages: [], result, result_info });
export const failure = (status, code, message, headers) => json(status, { success: false, errors: [{ code, message }], messages: [], result: null }, headers);

export class CloudflareApi {
  token = randomBytes(20).toString("hex");
  permissions = new Set(Object.values(PERMISSIONS));
  /** Script name -> its bindings. */
  scripts = new Map();
  /** `{ id, script, class, use_sqlite, objects }`. `objects` maps an id to `{ entries, listed }`: its zip's files, if it stores anything. */
  namespaces = [];
  /** Id -> key -> `{ value, metadata, expiration }`. */
  kv = new Map();
  /** Id -> `{ sql }` or `{ error }`. */
  d1 = new Map();
  /** Bucket -> `{ jurisdiction, objects }`, which maps a key to `{ body, ...fields }`. */
  r2 = new Map();
  pageSize = 3;
  maxBulkBytes = 25_000_000;
  /** `{ url, authorization, atMs }` of each request, to the API and to the host of signed URLs. */
  requests = [];
  signedRequests = [];
  #faults = [];
  #signed = new Map();

  static async start(t) {
    const api = new CloudflareApi();
    api.origin = await api.#listen(t, api.requests, (request, url, body) => api.#answer(request, url, body));
    api.signedOrigin = await api.#listen(t, api.signedRequests, (_, url) => api.#signed.get(url.href) ?? { status: 403 });
    return api;
  }

  /** What leads a command here. */
  get env() {
    return { CLOUDFLARE_API_BASE_URL: `${this.origin}/client/v4`, CLOUDFLARE_API_TOKEN: this.token, CLOUDFLARE_ACCOUNT_ID: ACCOUNT };
  }

  addClass(script, name, use_sqlite = true) {
    const namespace = { id: randomBytes(16).toString("hex"), name: `${script}_${name}`, script, class: name, use_sqlite, objects: new Map() };
    this.namespaces.push(namespace);
    return namespace.objects;
  }

  /**
   * Has `change` rewrite the next `times` replies to URLs that contain `part`. A reply is `{ status, headers, body }`,
   * and with `cutAt` its connection breaks after as many bytes.
   */
  inject(part, change, times = Infinity) {
    this.#faults.push({ part, change, times });
  }

  heal() {
    this.#faults = [];
  }

  /** A URL on another host that gives `reply`. */
  sign(reply) {
    const url = `${this.signedOrigin}/download?X-Amz-Signature=${randomBytes(16).toString("hex")}`;
    this.#signed.set(url, reply);
    return url;
  }

  requestsTo(part) {
    return this.requests.filter(({ url }) => url.includes(part));
  }

  async #listen(t, log, answer) {
    const server = createServer(async (request, response) => {
      log.push({ url: request.url, authorization: request.headers.authorization, atMs: performance.now() });
      let reply = answer(request, new URL(request.url, origin), await buffer(request).catch(() => "{}"));
      const fault = this.#faults.find(({ part, times }) => times > 0 && request.url.includes(part));
      if (fault) {
        fault.times--;
        reply = await fault.change(reply);
      }
      const body = Buffer.from(reply.body ?? "");
      response.writeHead(reply.status, { "content-length": body.length, ...reply.headers });
      if (reply.cutAt === undefined) response.end(body);
      else response.write(body.subarray(0, reply.cutAt), () => response.destroy());
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.after(() => server.close().closeAllConnections());
    const origin = `http://127.0.0.1:${server.address().port}`;
    return origin;
  }

  #answer(request, url, body) {
    const [, account, product, rest] = /^\/client\/v4\/accounts\/(\w+)\/(\w+)\/(.*)$/.exec(url.pathname) ?? [];
    if (request.headers.authorization !== `Bearer ${this.token}`) return failure(401, 10000, "Authentication error");
    if (account !== ACCOUNT || !this.permissions.has(PERMISSIONS[product])) return failure(403, 10000, "Authentication error");
    const query = Object.fromEntries(url.searchParams);
    const jurisdiction = request.headers["cf-r2-jurisdiction"];
    const routes = [
      [/^GET workers\/scripts\/([^/]+)\/settings$/, (name) => this.#settings(name)],
      [/^GET workers\/durable_objects\/namespaces$/, () => this.#listNamespaces(query)],
      [/^GET workers\/durable_objects\/namespaces\/(\w+)\/objects$/, (id) => this.#listObjects(id, query)],
      [/^GET workers\/durable_objects\/namespaces\/(\w+)\/export$/, (id) => this.#exportObject(id, query)],
      [/^GET storage\/kv\/namespaces\/(\w+)\/keys$/, (id) => this.#listKeys(id, query)],
      [/^GET storage\/kv\/namespaces\/(\w+)\/values\/([^/]+)$/, (id, key) => this.#value(id, key)],
      [/^POST storage\/kv\/namespaces\/(\w+)\/bulk\/get$/, (id) => this.#bulkGet(id, JSON.parse(body))],
      [/^POST d1\/database\/([\w-]+)\/export$/, (id) => this.#exportDatabase(id, JSON.parse(body))],
      [/^GET r2\/buckets\/([\w-]+)\/objects(?:\/(?!.*%2F)(.+))?$/, (name, key) => this.#bucket(name, jurisdiction, key, query)],
    ];
    for (const [pattern, handle] of routes) {
      const match = pattern.exec(`${request.method} ${product}/${rest}`);
      if (match) return handle(...match.slice(1).map((part) => part && decodeURIComponent(part)));
    }
    return failure(404, 7003, "No route for the URI.");
  }

  /** `[page, the next one's cursor or ""]`. */
  #page(items, cursor, limit) {
    const { offset, isEmpty } = cursor ? JSON.parse(Buffer.from(cursor.slice(2), "base64")) : { offset: 0 };
    const end = isEmpty ? offset : offset + Math.min(this.pageSize, limit);
    const next = { offset: end, isEmpty: !cursor };
    return [items.slice(offset, end), end < items.length ? `+&${btoa(JSON.stringify(next))}` : ""];
  }

  #settings(name) {
    const bindings = this.scripts.get(name);
    return bindings ? success({ bindings }) : failure(404, 10007, "This Worker does not exist on your account.");
  }

  #listNamespaces({ page = 1, per_page = 20 }) {
    if (per_page > 1000) return failure(400, 10026, "per_page is out of range");
    const size = Math.min(per_page, this.pageSize);
    const result = this.namespaces.slice((page - 1) * size, page * size).map((namespace) => ({ ...namespace, objects: undefined }));
    return success(result, { page: Number(page), per_page: size, count: result.length, total_count: this.namespaces.length });
  }

  #listObjects(id, { cursor, limit = 1000 }) {
    if (limit < 10 || limit > 10_000) return failure(400, 10026, "limit is out of range");
    const objects = sorted(this.namespaces.find((it) => it.id === id).objects).filter(([, { listed }]) => listed !== false);
    const [page, after] = this.#page(objects, cursor, limit);
    const result = page.map(([id, { entries, listed }]) => ({ id, hasStoredData: listed ?? Boolean(entries) }));
    return success(result, { count: result.length, cursors: after ? { after } : {} });
  }

  #exportObject(id, { durable_object_id }) {
    const { use_sqlite, objects } = this.namespaces.find((it) => it.id === id);
    if (!use_sqlite) return failure(400, 10026, "The namespace does not use SQLite");
    const entries = objects.get(durable_object_id)?.entries;
    if (!entries) return failure(404, 10026, "The Durable Object has no stored data");
    return { status: 200, headers: { "content-type": "application/zip" }, body: zip(entries) };
  }

  #listKeys(id, { cursor, limit = 1000 }) {
    if (!this.kv.has(id)) return failure(404, 10013, "list keys: 'namespace not found'");
    if (limit < 10 || limit > 1000) return failure(400, 10028, "limit is out of range");
    const [page, next] = this.#page(sorted(this.kv.get(id)), cursor, limit);
    return success(page.map(([name, { expiration, metadata }]) => ({ name, expiration, metadata })), { count: page.length, cursor: next });
  }

  #value(id, key) {
    const entry = this.kv.get(id).get(key);
    if (!entry) return failure(404, 10009, "get: 'key not found'");
    return { status: 200, headers: entry.expiration && { expiration: entry.expiration }, body: entry.value };
  }

  #bulkGet(id, { keys, withMetadata }) {
    if (keys.length > 100) return failure(400, 10029, "You can request a maximum of 100 keys");
    const entries = keys.map((key) => [key, this.kv.get(id).get(key)]);
    const bytes = entries.reduce((sum, [, entry]) => sum + Buffer.byteLength(entry?.value ?? ""), 0);
    if (bytes > this.maxBulkBytes) return failure(413, 10029, "Total size of request exceeds the limit of 25MB");
    const text = (value) => new TextDecoder().decode(Buffer.from(value));
    const show = ({ value, metadata = null, expiration }) => (withMetadata ? { value: text(value), metadata, expiration } : text(value));
    return success({ values: Object.fromEntries(entries.map(([key, entry]) => [key, entry ? show(entry) : null])) });
  }

  #exportDatabase(id, { output_format, current_bookmark }) {
    if (output_format !== "polling") return failure(400, 7400, "Invalid property: output_format");
    if (!this.d1.has(id)) return failure(404, 7404, `The database ${id} could not be found`);
    const { sql, error } = this.d1.get(id);
    const common = { success: true, type: "export", at_bookmark: `00000001-${id}`, messages: [] };
    if (current_bookmark !== common.at_bookmark) return success({ ...common, status: "active" });
    if (error) return success({ ...common, status: "error", error });
    return success({ ...common, status: "complete", result: { filename: `${id}.sql`, signed_url: this.sign({ status: 200, body: sql }) } });
  }

  #bucket(name, jurisdiction, key, { cursor, per_page = 20 }) {
    const bucket = this.r2.get(name);
    if (!bucket || bucket.jurisdiction !== jurisdiction) return failure(404, 10006, "The specified bucket does not exist.");
    const describe = ([key, { body, ...fields }]) => {
      return { key, size: Buffer.byteLength(body), etag: md5(body), last_modified: "2026-01-15T10:30:00.250Z", storage_class: "Standard", ...fields };
    };
    if (key === undefined) {
      if (per_page > 1000) return failure(400, 10022, "per_page is out of range");
      const [page, next] = this.#page(sorted(bucket.objects), cursor, per_page);
      return success(page.map(describe), { cursor: next || undefined, is_truncated: next !== "", per_page });
    }
    const object = bucket.objects.get(key);
    if (!object) return failure(404, 10007, "The specified key does not exist.");
    return { status: 200, headers: { etag: `"${describe([key, object]).etag}"` }, body: object.body };
  }
}
