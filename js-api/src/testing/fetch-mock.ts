// `fetchMock`: undici's `MockAgent`, from the copy in the project's `@cloudflare/vitest-pool-workers`, in front of `fetch`.
import { findBuiltin } from "../core/builtins.ts";
import { Request, Response } from "../http/index.ts";
import { URL } from "../web/url.ts";
import { requireFile } from "./files.ts";

type Fetch = (input: unknown, init?: unknown) => Promise<Response>;

/** undici's `DispatchHandlers`, and what to do if no interceptor matches and the network is allowed. */
interface Handler {
  onHeaders(status: number, raw: readonly unknown[] | null, resume: unknown, statusText: string): boolean;
  onData(chunk: Uint8Array): boolean;
  onComplete(): void;
  onError(error: unknown): void;
  onBodySent(): void;
  passOn(): void;
}

interface Agent {
  dispatch(options: object, handler: Handler): void;
}

interface Library {
  readonly MockAgent: new (options: object) => Agent;
  setDispatcher(dispatch: (options: object, handler: Handler) => void): void;
  isMockActive(agent: Agent): boolean;
  resetMockAgent(agent: Agent): void;
}

const { Buffer } = findBuiltin("node:buffer") as { Buffer: { concat(chunks: Uint8Array[]): Uint8Array; from(bytes: ArrayBuffer): object } };

let libraryPath: string | undefined;
let loaded: { readonly library: Library; readonly agent: Agent } | undefined;

function agent(): Agent {
  if (loaded) return loaded.agent;
  if (libraryPath === undefined) throw new Error("`fetchMock` needs @cloudflare/vitest-pool-workers, which is not installed in this project.");
  const library = requireFile({ path: libraryPath, kind: "CommonJs" }) as Library;
  library.setDispatcher((_, handler) => handler.passOn());
  loaded = { library, agent: new library.MockAgent({ connections: 1 }) };
  return loaded.agent;
}

/** Most test files never use it, so the library is loaded by the first that does. */
export const fetchMock: object = new Proxy(
  {},
  {
    get: (_, key) => (loaded === undefined && key === "then" ? undefined : Reflect.get(agent(), key)),
    set: (_, key, value) => Reflect.set(agent(), key, value),
    has: (_, key) => Reflect.has(agent(), key),
    defineProperty: (_, key, descriptor) => Reflect.defineProperty(agent(), key, descriptor),
    getPrototypeOf: () => Reflect.getPrototypeOf(agent()),
  },
);

export function resetFetchMock(): void {
  loaded?.library.resetMockAgent(loaded.agent);
}

function refuseChange(): never {
  throw new TypeError("Can't modify immutable headers");
}

/** Makes it look like one that came from the network. */
function asFetched(response: Response, url: string): Response {
  for (const method of ["set", "append", "delete"]) Object.defineProperty(response.headers, method, { value: refuseChange });
  return Object.defineProperty(response, "url", { value: url });
}

function headersOf(request: Request): Record<string, string | string[]> {
  const cookies = request.headers.getSetCookie?.() ?? [];
  return { ...Object.fromEntries(request.headers.entries() as Iterable<[string, string]>), ...(cookies.length > 0 && { "set-cookie": cookies }) };
}

async function fetchThroughAgent(network: Fetch, input: unknown, init?: { readonly signal?: { readonly aborted: boolean } }): Promise<Response> {
  const request = new Request(input, init);
  if (request.headers.has("Upgrade")) return network(request);
  const { origin, pathname, search, href } = new URL(request.url);
  const body = request.body === null ? null : ((await request.arrayBuffer()) as ArrayBuffer);
  const options = { origin, path: pathname + search, method: request.method, headers: headersOf(request), body: body === null ? "" : `${Buffer.from(body)}` };

  const { promise, resolve, reject } = Promise.withResolvers<Response>();
  const chunks: Uint8Array[] = [];
  let head: object | undefined;
  agent().dispatch(options, {
    onHeaders(status, raw, _, statusText) {
      const headers = raw?.flatMap((name, index) => (index % 2 === 0 ? [[`${name}`, `${raw[index + 1]}`]] : []));
      head = { status, statusText, headers };
      return true;
    },
    onData: (chunk) => chunks.push(chunk) > 0,
    onComplete() {
      if (init?.signal?.aborted) return reject(Object.assign(new Error("The operation was aborted"), { name: "AbortError", code: "ABORT_ERR" }));
      resolve(asFetched(new Response(Buffer.concat(chunks), head), href));
    },
    onError: reject,
    onBodySent() {},
    passOn: () => resolve(network(request, { body })),
  });
  return promise;
}

export function installFetchMock(path: string | undefined): void {
  libraryPath = path;
  const network = Reflect.get(globalThis, "fetch") as Fetch;
  const fetch: Fetch = async (input, init) =>
    loaded?.library.isMockActive(loaded.agent) ? fetchThroughAgent(network, input, init as undefined) : network(input, init);
  Reflect.set(globalThis, "fetch", fetch);
}
