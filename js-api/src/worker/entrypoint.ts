// Requests and RPC calls to the Worker itself. Each is a context of its own.
import type { Context } from "../core/context.ts";
import { constructorParameterError, defineInterface, isObject } from "../core/conversions.ts";
import { enterFrame } from "../core/frame.ts";
import { GRANT } from "../core/guard.ts";
import type { Message } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { asksForScheduled, fireByHand } from "../cron/by-hand.ts";
import { serveRequest } from "../http/index.ts";
import { type Callee, type Method, RESERVED_ON_ENTRYPOINTS, serveCall } from "../rpc/index.ts";
import { serveConnect } from "../sockets/socket.ts";
import { env } from "./bindings.ts";
import { readAddress } from "./entrypoint-address.ts";
import { EVENT_ADDRESS, serveWorkerEvent } from "./events.ts";
import { ExecutionContext } from "./execution-context.ts";
import { bindHandler, callHandler } from "./handlers.ts";
import { asOwnEvent, interceptCall, loadMain } from "./late-main.ts";
import { exportNamed, settings } from "./settings.ts";
import { nameTracedEntrypoint } from "./tracing.ts";

export class WorkerEntrypoint {
  declare ctx: unknown;
  declare env: unknown;

  constructor(ctx: unknown, bindings: unknown) {
    if (!isObject(ctx)) throw constructorParameterError("WorkerEntrypoint", 1, "Object");
    if (!isObject(bindings)) throw constructorParameterError("WorkerEntrypoint", 2, "Object");
    this.ctx = ctx;
    this.env = bindings;
  }
}
defineInterface(WorkerEntrypoint, "WorkerEntrypoint");

type EntrypointClass = new (ctx: ExecutionContext, env: object) => object;

function exportedEntrypoint(name: string): object {
  const exported = exportNamed(name);
  if (isObject(exported)) return exported;
  throw new Error(name === "default" ? "Worker has no default entrypoint." : `Worker has no such entrypoint: ${name}`);
}

function isEntrypointClass(exported: object): exported is EntrypointClass {
  return typeof exported === "function" && exported.prototype instanceof WorkerEntrypoint;
}

/** Calls a handler that takes one argument, such as `fetch` or `scheduled`, of the entrypoint `name`. */
export function callEntrypoint(name: string, handler: string, ctx: ExecutionContext, argument: unknown): unknown {
  const exported = exportedEntrypoint(name);
  if (isEntrypointClass(exported)) return callHandler(new exported(ctx, env), handler, [argument, undefined, undefined]);
  return callHandler(exported, handler, [argument, env, ctx]);
}

function connectHandlerOf(name: string, ctx: ExecutionContext): (socket: unknown) => unknown {
  const exported = exportedEntrypoint(name);
  if (isEntrypointClass(exported)) return bindHandler(new exported(ctx, env), "connect");
  return bindHandler(exported, "connect", [env, ctx]);
}

function calleeOf(name: string, ctx: ExecutionContext): Callee {
  const exported = exportedEntrypoint(name);
  const reserved = RESERVED_ON_ENTRYPOINTS;
  if (isEntrypointClass(exported)) return { object: new exported(ctx, env), exposesOwn: false, reserved };
  const adapt = (method: Method, path: string, parameters: unknown[]): unknown[] => {
    if (method.length > 3) {
      throw new TypeError(
        `Cannot call handler function "${path}" over RPC because it has the wrong number of arguments. A simple ` +
          "function handler can only be called over RPC if it has exactly the arguments (arg, env, ctx), where only " +
          "the first argument comes from the client. To support multi-argument RPC functions, use class-based " +
          "syntax (extending WorkerEntrypoint) instead.",
      );
    }
    if (parameters.length !== 1) {
      throw new TypeError(
        `Attempted to call RPC function "${path}" with the wrong number of arguments. When calling a top-level ` +
          "handler function that is not declared as part of a class, you must always send exactly one argument. In " +
          "order to support variable numbers of arguments, the server must use class-based syntax (extending " +
          "WorkerEntrypoint) instead.",
      );
    }
    return [parameters[0], env, ctx];
  };
  return { object: exported, exposesOwn: true, reserved, adapt };
}

export function serveEntrypoint(context: Context, address: string, call: Message): void {
  enterFrame(context.frame);
  if (interceptCall?.(context, address, call)) return;
  const loading = loadMain?.();
  if (loading === undefined) serveLoaded(context, address, call);
  else void asOwnEvent(loading).then(() => serveLoaded(context, address, call));
}

function serveLoaded(context: Context, address: string, call: Message): void {
  const { name, props } = readAddress(address === EVENT_ADDRESS ? "" : address);
  nameTracedEntrypoint(settings.name, name);
  const ctx = new ExecutionContext(GRANT, context, props);
  const done = (): void => context.release();
  context.retain();
  if (address === EVENT_ADDRESS) serveWorkerEvent(call, ctx, done);
  else if (asksForScheduled(call)) serveRequest(call, (request) => fireByHand(request, ctx), done);
  else if (call.kind === Kind.Request) serveRequest(call, (request) => callEntrypoint(name, "fetch", ctx, request), done);
  else if (call.kind === Kind.Connect) serveConnect(call, () => connectHandlerOf(name, ctx), done);
  else serveCall(call, () => calleeOf(name, ctx), done);
}
