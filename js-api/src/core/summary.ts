// How the API's objects, whose state is private, appear in the log and to Node's `util.inspect`.

export const INSPECT: unique symbol = Symbol.for("nodejs.util.inspect.custom");

function named<Class extends object>(type: Class, name: string): Class {
  return Object.defineProperty(type, "name", { value: name });
}

/** A plain stand-in under the same class name: the entries of a collection, or else the data properties. */
export function summarize(this: object): object {
  const { name } = this.constructor;
  const entries: unknown = Reflect.get(this, "entries");
  if (typeof entries === "function" && entries === Reflect.get(this, Symbol.iterator)) {
    // A Map shows as workerd's collections do, but holds a name only once.
    const groups = Map.groupBy(this as Iterable<[string, unknown]>, ([key]) => key);
    const shown = new (named(class extends Map<string, unknown> {}, name))();
    for (const [key, pairs] of groups) shown.set(key, pairs.length === 1 ? pairs[0][1] : pairs.map((pair) => pair[1]));
    return Object.defineProperty(shown, Symbol.toStringTag, { value: name });
  }
  const shown: object = new (named(class {}, name))();
  for (const key in this) {
    const value: unknown = Reflect.get(this, key);
    const isConstant = Object.hasOwn(this.constructor, key) && /^[A-Z]/.test(key);
    if (typeof value !== "function" && !isConstant) Reflect.set(shown, key, value);
  }
  return shown;
}
