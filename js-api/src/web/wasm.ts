// WebAssembly as Workers have it: modules are imported, and bytes can be compiled only while the Worker loads.
// Nothing here waits for V8's background tasks, whose results would arrive outside any turn.
import { flags } from "../core/flags.ts";
import { currentFrame } from "../core/frame.ts";

type Constructor = (new (...values: unknown[]) => object) & { prototype: object };

interface Wasm {
  Module: Constructor;
  Instance: Constructor;
  CompileError: ErrorConstructor;
}

/** V8 leaves WebAssembly out of snapshots, so this runs at each start. */
export function restrictWasm(): void {
  const wasm = Reflect.get(globalThis, "WebAssembly") as Wasm;
  const { Module, Instance, CompileError } = wasm;

  function assertAllowed(name: string): void {
    if (flags.allow_eval_during_startup && currentFrame().context === undefined) return;
    throw new CompileError(`WebAssembly.${name}(): Wasm code generation disallowed by embedder`);
  }

  const guarded = new Proxy(Module, {
    construct(target, values, newTarget) {
      assertAllowed("Module");
      return Reflect.construct(target, values, newTarget) as object;
    },
  });
  Object.defineProperty(Module.prototype, "constructor", { value: guarded });
  Reflect.deleteProperty(wasm, "compileStreaming");
  Reflect.deleteProperty(wasm, "instantiateStreaming");
  Object.assign(wasm, {
    Module: guarded,
    async compile(bytes: unknown, options: unknown = undefined): Promise<object> {
      assertAllowed("compile");
      return new Module(bytes, options);
    },
    async instantiate(source: unknown, imports: unknown = undefined): Promise<object> {
      if (source instanceof Module) return new Instance(source, imports);
      assertAllowed("instantiate");
      const module = new Module(source);
      return { module, instance: new Instance(module, imports) };
    },
  });
}
