// What can be imported, so that libraries load, but throws when it is used.

export function unsupported(what: string): never {
  throw new Error(`${what} is not supported by solid-workerd.`);
}

/** Can be extended, but not constructed. */
export function unsupportedClass(name: string, product: string): new () => object {
  const type = class {
    constructor() {
      unsupported(`${name} (${product})`);
    }
  };
  return Object.defineProperty(type, "name", { value: name });
}
