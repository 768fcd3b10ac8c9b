// Stubs, RPC promises and RPC properties are all callable proxies on which any name is a further property. This is
// what they share, and how a proxy is traced back to its state.
import { core } from "ext:core/mod.js";
import { illegalInvocation } from "../core/conversions.ts";

const REVEAL = Symbol();
let revealed: HandleState | undefined;

const DIGIT_NINE = 0x39;
/** Bound, so that it can be constructed and yet has no `prototype` that a proxy would have to show. */
const CALLABLE = function (): void {}.bind(undefined);

/** Whether `key` can name a remote property. Array indexes cannot. */
export function isRemoteName(key: string | symbol): key is string {
  return typeof key === "string" && !(key.charCodeAt(0) <= DIGIT_NINE && /^(0|[1-9]\d{0,8})$/.test(key));
}

/** The proxy's handler, and all of its state. */
export abstract class HandleState implements ProxyHandler<() => void> {
  abstract readonly prototype: object;
  readonly isStub: boolean = false;
  /** What has been assigned to the proxy. All proxies share one target, which must stay as it is. */
  #own: object | undefined;

  abstract apply(target: unknown, self: unknown, parameters: unknown[]): unknown;

  /** What a name that the class does not define stands for. */
  protected abstract wildcard(name: string): unknown;

  makeProxy(): object {
    return new Proxy(CALLABLE, this);
  }

  get(_: unknown, key: string | symbol): unknown {
    if (key === REVEAL) {
      // Not returned, since a proxy of Workers code can learn the symbol.
      // oxlint-disable-next-line no-this-alias
      revealed = this;
      return undefined;
    }
    if (this.#own !== undefined && key in this.#own) return Reflect.get(this.#own, key);
    return isRemoteName(key) && !(key in this.prototype) ? this.wildcard(key) : Reflect.get(this.prototype, key);
  }

  construct(target: unknown, parameters: unknown[]): object {
    return this.apply(target, undefined, parameters) as object;
  }

  getPrototypeOf(): object {
    return this.prototype;
  }

  has(_: unknown, key: string | symbol): boolean {
    if (key in this.prototype || (this.#own !== undefined && key in this.#own)) return true;
    return isRemoteName(key) && this.wildcard(key) !== undefined;
  }

  set(_: unknown, key: string | symbol, value: unknown): boolean {
    return Reflect.set((this.#own ??= Object.create(null) as object), key, value);
  }

  // A proxy may only call a property fixed if its target has it too.
  defineProperty(_: unknown, key: string | symbol, descriptor: PropertyDescriptor): boolean {
    return Reflect.defineProperty((this.#own ??= Object.create(null) as object), key, { ...descriptor, configurable: true });
  }

  getOwnPropertyDescriptor(_: unknown, key: string | symbol): PropertyDescriptor | undefined {
    return this.#own && Reflect.getOwnPropertyDescriptor(this.#own, key);
  }

  ownKeys(): (string | symbol)[] {
    return this.#own ? Reflect.ownKeys(this.#own) : [];
  }

  deleteProperty(_: unknown, key: string | symbol): boolean {
    return this.#own === undefined || Reflect.deleteProperty(this.#own, key);
  }

  setPrototypeOf(): boolean {
    return false;
  }

  preventExtensions(): never {
    throw new TypeError("Cannot freeze");
  }
}

Reflect.deleteProperty(CALLABLE, "name");
Reflect.deleteProperty(CALLABLE, "length");

export function stateOf(value: unknown): HandleState | undefined {
  if (typeof value !== "function" || !core.isProxy(value)) return undefined;
  revealed = undefined;
  Reflect.get(value, REVEAL);
  return revealed;
}

/** The state behind `this`, in a method of one of the classes. */
export function stateOfThis<State extends HandleState>(self: unknown, type: abstract new (...parts: never[]) => State): State {
  const state = stateOf(self);
  if (state instanceof type) return state;
  throw illegalInvocation();
}

export function isRpcHandle(value: unknown): boolean {
  return stateOf(value) !== undefined;
}
