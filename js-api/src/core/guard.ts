// Keeps the numbers that ops know contexts and ports by out of Workers code's control.
//
// That code shares js-api's built-ins, and by patching one it can be handed any of js-api's objects. So an object that
// holds such a number must not let it be changed, nor lead to a way of making another with a number of one's choice.

/**
 * Passed to the constructors of the classes that give access to storage or to a context. Unlike `INTERNAL`, it must
 * never go through `super()`, since Workers code can replace a class's parent.
 */
export const GRANT: unique symbol = Symbol("grant");

export function assertGranted(key: unknown): void {
  if (key !== GRANT) throw new TypeError("Illegal constructor");
}

/** After this, an instance leads neither to the class nor to a way of changing its methods. */
export function conceal({ prototype }: { readonly prototype: object }): void {
  Object.freeze(Object.defineProperty(prototype, "constructor", { value: undefined }));
}

const { setPrototypeOf } = Object;

function makerOf(type: { new (): object; readonly prototype: object }): () => object {
  const methods = Object.create(null, Object.getOwnPropertyDescriptors(type.prototype) as PropertyDescriptorMap) as object;
  return () => setPrototypeOf(new type(), methods) as object;
}

/** Collections that a patch of their class's prototype never sees. For what belongs to many contexts. */
export const privateMap = makerOf(Map) as <Key, Value>() => Map<Key, Value>;
export const privateWeakMap = makerOf(WeakMap) as <Key extends object, Value>() => WeakMap<Key, Value>;
