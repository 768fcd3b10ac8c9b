// What can be imported, so that libraries load, but throws when it is used.

export function unsupported(what: string): never {
  throw new Error(`${what} is not supported by solid-workerd.`);
}

const refusing = new WeakSet<object>();

/** Marks a module's export as one that only throws, so that `check` reports its imports. */
export function markUnsupported<Export extends object>(exported: Export): Export {
  refusing.add(exported);
  return exported;
}

export function isUnsupported(exported: unknown): boolean {
  return refusing.has(exported as object);
}

/** Can be extended, but not constructed. */
export function unsupportedClass(name: string, product: string): new () => object {
  const type = class {
    constructor() {
      unsupported(`${name} (${product})`);
    }
  };
  return markUnsupported(Object.defineProperty(type, "name", { value: name }));
}

/** Can be passed around and logged, but any use of it throws `message`. */
export function unusable(message: string): object {
  const refuse = (): never => {
    throw new Error(message);
  };
  return new Proxy(
    {},
    {
      get: (inherited, key): unknown =>
        typeof key === "symbol" || key === "then" || key === "toJSON" || key in inherited ? Reflect.get(inherited, key) : refuse,
    },
  );
}
