// Calls a named handler of an entrypoint or an object.

function findHandler(owner: object, name: string): Function {
  const handler: unknown = Reflect.get(owner, name);
  if (typeof handler !== "function") throw new Error(`Handler does not export a ${name}() function.`);
  return handler;
}

export function callHandler(owner: object, name: string, parameters: readonly unknown[]): unknown {
  return Reflect.apply(findHandler(owner, name), owner, parameters);
}

/** For a caller that has to know that the handler exists before it makes the first parameter. */
export function bindHandler(owner: object, name: string, rest: readonly unknown[] = []): (first: unknown) => unknown {
  const handler = findHandler(owner, name);
  return (first) => Reflect.apply(handler, owner, [first, ...rest]);
}
