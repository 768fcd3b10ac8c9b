// Calls a named handler of an entrypoint or an object.

export function callHandler(owner: object, name: string, parameters: readonly unknown[]): unknown {
  const handler: unknown = Reflect.get(owner, name);
  if (typeof handler !== "function") throw new Error(`Handler does not export a ${name}() function.`);
  return Reflect.apply(handler, owner, parameters);
}
