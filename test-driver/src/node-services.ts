// Runs the functions that a Vitest configuration gives as services. js-api/src/testing/node-services.ts calls them.
import type { Answer, ServiceCall, ServiceHead, ServiceRequest } from "../../js-api/src/testing/wire.ts";
import type { HostProcess } from "./host-process.ts";

export type NodeService = (request: Request, miniflare: object) => Response | Promise<Response>;

const NO_MINIFLARE = new Proxy(
  {},
  {
    get(_, key) {
      throw new Error(`A service's second parameter has no ${String(key)}: solid-workerd runs no Miniflare.`);
    },
  },
);

/** It may be of Miniflare's class, or Node's. */
async function responseOf(service: NodeService, { url, ...init }: ServiceRequest): Promise<Response> {
  try {
    const response = await service(new Request(url, init), NO_MINIFLARE);
    if (typeof response?.status !== "number") throw new TypeError("A function that is a service must return a Response.");
    return response;
  } catch (error) {
    // As Miniflare does.
    return new Response((error as Error | undefined)?.stack ?? String(error), { status: 500 });
  }
}

export function serveFunctions(host: HostProcess, services: readonly NodeService[]): void {
  /** The bodies that the Worker has not read to their end, by the call that gave each. */
  const bodies = new Map<number, ReadableStreamDefaultReader<Uint8Array>>();

  async function answer({ id, step }: ServiceCall): Promise<ServiceHead | Uint8Array | void> {
    if ("request" in step) {
      const { status, statusText, headers, body } = await responseOf(services[step.index], step.request);
      if (status === 101) throw new Error("A function that is a service cannot accept a WebSocket under solid-workerd. Use an auxiliary Worker.");
      if (body) bodies.set(id, body.getReader());
      return { status, statusText, headers: [...headers], bodyId: body ? id : undefined };
    }
    const body = bodies.get(step.bodyId);
    const chunk = step.cancels ? void (await body?.cancel()) : (await body?.read())?.value;
    if (chunk === undefined) return void bodies.delete(step.bodyId);
    // A view would take all of its buffer along.
    return new Uint8Array(Buffer.from(chunk));
  }

  host.on("message", (message) => {
    if (message.topic !== "service") return;
    const send = (answer: Answer): void => host.send({ topic: "service", id: message.id, answer });
    answer(message).then(
      (value) => send({ value }),
      (error: unknown) => send({ error: String(error) }),
    );
  });
}
