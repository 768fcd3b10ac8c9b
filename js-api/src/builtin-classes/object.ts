// How the rest of js-api calls an object of a built-in class, from either isolate.
import { fromFailure } from "../core/failure.ts";
import { outgoing } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { builtinRoute } from "../core/route.ts";
import { fetchOver } from "../http/fetch.ts";
import type { Request } from "../http/request.ts";
import type { Response } from "../http/response.ts";
import { callRemote } from "../rpc/call.ts";
import { Operation, pathOfOwnMethod } from "../rpc/wire.ts";
import type registry from "./registry.json";

export type BuiltinClass = keyof typeof registry;

/** Must never be handed to Workers code, or to a function that it can replace. It belongs to no context, and never breaks. */
export interface BuiltinObject {
  call<Result>(method: string, ...parameters: unknown[]): Promise<Result>;
  fetch(request: Request): Promise<Response>;
}

export function builtinObject(className: BuiltinClass, name: string): BuiltinObject {
  const route = builtinRoute(className, name);
  return {
    call: <Result>(method: string, ...parameters: unknown[]) =>
      callRemote(route, pathOfOwnMethod(method), parameters).promise() as Promise<Result>,
    fetch: (request) => fetchOver(route, "Fetcher", [request]),
  };
}

const { parse, stringify } = JSON;

/** Cheaper than `call`, has no limit on size, and logs no error. It throws at once at global scope. */
export function callWithJson<Result>(className: BuiltinClass, name: string, method: string, parameters: unknown[], read: (body: never) => Result = parse): Promise<Result> {
  const { promise, resolve, reject } = Promise.withResolvers<Result>();
  builtinRoute(className, name).call(outgoing(Kind.Call, Operation.ApplyJson, method, stringify(parameters)), (reply) => {
    try {
      if (reply.kind === Kind.Return) resolve(read(reply.body as never));
      else reject(fromFailure(reply));
    } catch (error) {
      reject(error);
    }
  });
  return promise;
}
