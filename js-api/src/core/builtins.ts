// The modules that Workers code can import without bundling them.

/** A module's exports by name, `default` among them. */
export type ModuleExports = Readonly<Record<string, unknown>>;

const factories = new Map<string, () => ModuleExports | undefined>();
const made = new Map<string, ModuleExports>();

/** `make` runs on first import. It returns undefined when this Worker's flags leave the module out. */
export function defineBuiltin(specifier: string, make: () => ModuleExports | undefined): void {
  factories.set(specifier, make);
}

export function findBuiltin(specifier: string): ModuleExports | undefined {
  const exports = made.get(specifier) ?? factories.get(specifier)?.();
  if (exports !== undefined) made.set(specifier, exports);
  return exports;
}
