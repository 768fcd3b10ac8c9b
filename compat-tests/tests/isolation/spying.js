// Ways for a Worker to get hold of the runtime's own objects.
const { apply, getPrototypeOf, getOwnPropertyDescriptor, ownKeys, setPrototypeOf } = Reflect;
const CLASSES = [Map, Set, WeakMap, WeakSet, Array, Promise, FinalizationRegistry, Function, Object];
const HOLDERS = [Reflect, ...CLASSES, ...CLASSES.map((type) => type.prototype)];

/** Whatever the methods of the built-ins were called on or with, until `work` was done. */
export async function seenByBuiltIns(work) {
  const seen = [];
  const originals = HOLDERS.flatMap((holder) =>
    ownKeys(holder)
      .map((key) => ({ holder, key, ...getOwnPropertyDescriptor(holder, key) }))
      .filter(({ key, value, writable }) => key !== "constructor" && writable && typeof value === "function"),
  );
  const install = (wrap) => {
    for (let i = 0; i < originals.length; i++) originals[i].holder[originals[i].key] = wrap(originals[i].value);
  };
  install((method) => function (...values) {
    seen[seen.length] = this;
    seen[seen.length] = values;
    return apply(method, this, values);
  });
  try {
    await work();
  } finally {
    install((method) => method);
  }
  return seen;
}

/** The arguments that `type` passes to its parent's constructor when `make` runs. */
export function seenByParent(type, make) {
  const parent = getPrototypeOf(type);
  let seen;
  setPrototypeOf(type, new Proxy(parent, { construct: (_, values, target) => Reflect.construct(parent, (seen = values), target) }));
  make();
  setPrototypeOf(type, parent);
  return seen;
}

/** The receivers and functions on the stack of what each of `failures` throws. */
export async function seenInStacks(failures) {
  const seen = [];
  const { filter } = Array.prototype;
  const note = (sites) => sites.forEach((site) => site?.getThis && seen.push(site.getThis(), site.getFunction()));
  Error.prepareStackTrace = (_, sites) => note(sites);
  Array.prototype.filter = function (...values) {
    note(this);
    return apply(filter, this, values);
  };
  for (const fail of failures) await Promise.try(fail).catch((error) => error.stack);
  Array.prototype.filter = filter;
  delete Error.prepareStackTrace;
  return seen;
}

/** Every object that data properties, prototypes and collections lead to. */
export function reachableFrom(roots) {
  const found = new Set(roots.filter((root) => Object(root) === root));
  for (const object of found) {
    const next = [getPrototypeOf(object)];
    if (!ArrayBuffer.isView(object)) for (const key of ownKeys(object)) next.push(getOwnPropertyDescriptor(object, key)?.value);
    // The exports of a compiled module are getters.
    if (Object.hasOwn(object, "__esModule")) next.push(...Object.values(object));
    for (const { prototype } of [Map, Set]) {
      try {
        prototype.forEach.call(object, (value, key) => next.push(value, key));
      } catch {
        // It is not a collection of this kind.
      }
    }
    for (const value of next) if (Object(value) === value) found.add(value);
  }
  return [...found];
}
