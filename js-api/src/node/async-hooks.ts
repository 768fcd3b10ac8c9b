// `node:async_hooks`. Stores are the `locals` of a frame. Restoring them never changes whose code is running.
import { defineInterface, parameterError } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { currentFrame, type Frame, runInFrame } from "../core/frame.ts";
import { asyncWrapProviders as providers } from "unenv/node/async_hooks";
import type { Callback } from "./validators.ts";

type Locals = Frame["locals"];

function callWith(locals: Locals, callback: Callback, receiver: unknown, values: unknown[]): unknown {
  return runInFrame({ ...currentFrame(), locals }, () => Reflect.apply(callback, receiver, values));
}

function bindTo(locals: Locals, callback: Callback, receiver: unknown, checksRequest = locals !== undefined): Callback {
  const origin = checksRequest && flags.bind_asynclocalstorage_snapshot_to_request ? currentFrame().context : undefined;
  return (...values) => {
    if (origin !== undefined && origin !== currentFrame().context) {
      throw new Error(
        "Cannot call this AsyncLocalStorage bound function outside of the request in which it was created.",
      );
    }
    return callWith(locals, callback, receiver, values);
  };
}

function checked(callback: unknown, owner: string, method: string, position: number, type = "function"): Callback {
  if (typeof callback !== "function") throw parameterError(owner, method, position, type);
  return callback as Callback;
}

export class AsyncLocalStorage {
  readonly #defaultValue: unknown;
  readonly #name: string;

  constructor(options?: { defaultValue?: unknown; name?: string }) {
    this.#defaultValue = options?.defaultValue;
    this.#name = options?.name === undefined ? "" : `${options.name}`;
  }

  static bind(callback: Callback): Callback {
    return bindTo(currentFrame().locals, checked(callback, "AsyncLocalStorage", "bind", 1, "Function"), globalThis);
  }

  static snapshot(): Callback {
    const call: Callback = (callback, ...values) => {
      if (typeof callback !== "function") throw new TypeError("The first argument must be a function");
      return Reflect.apply(callback, globalThis, values);
    };
    return bindTo(currentFrame().locals, call, undefined, true);
  }

  #run(store: unknown, callback: Callback, values: unknown[]): unknown {
    return callWith(new Map(currentFrame().locals).set(this, store), callback, globalThis, values);
  }

  run(store: unknown, callback: Callback, ...values: unknown[]): unknown {
    return this.#run(store, checked(callback, "AsyncLocalStorage", "run", 2), values);
  }

  exit(callback: Callback, ...values: unknown[]): unknown {
    return this.#run(undefined, checked(callback, "AsyncLocalStorage", "exit", 1), values);
  }

  getStore(): unknown {
    const { locals } = currentFrame();
    return locals?.has(this) ? locals.get(this) : this.#defaultValue;
  }

  enterWith(): never {
    throw new Error("asyncLocalStorage.enterWith() is not implemented");
  }

  disable(): never {
    throw new Error("asyncLocalStorage.disable() is not implemented");
  }

  get name(): string {
    return this.#name;
  }
}
defineInterface(AsyncLocalStorage, "AsyncLocalStorage");

export class AsyncResource {
  readonly #locals = currentFrame().locals;

  static bind(callback: Callback, _type?: string, receiver?: unknown): Callback {
    return new AsyncResource().bind(callback, receiver);
  }

  bind(callback: Callback, receiver: unknown = globalThis): Callback {
    const bound = bindTo(this.#locals, checked(callback, "AsyncResource", "bind", 1, "Function"), receiver);
    return Object.assign(bound, { asyncResource: this });
  }

  runInAsyncScope(callback: Callback, receiver: unknown = globalThis, ...values: unknown[]): unknown {
    return callWith(this.#locals, checked(callback, "AsyncResource", "runInAsyncScope", 1), receiver, values);
  }

  asyncId(): number {
    return 0;
  }

  triggerAsyncId(): number {
    return 0;
  }

  emitDestroy(): void {}
}
defineInterface(AsyncResource, "AsyncResource");

/** As in workerd, a hook is never called and every id is 0. */
class AsyncHook {
  enable(): this {
    return this;
  }

  disable(): this {
    return this;
  }
}

export const asyncWrapProviders = Object.fromEntries(Object.keys(providers).map((name) => [name, 0]));
export const createHook = (): AsyncHook => new AsyncHook();
export const executionAsyncId = (): number => 0;
export const executionAsyncResource = (): object => Object.create(null);
export const triggerAsyncId = (): number => 0;
