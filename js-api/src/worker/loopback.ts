// `ctx.exports`: a binding for each of the Worker's own exports. Each can also be called, to give it `props`.
import { defineInterface, fieldError, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { Fetcher } from "../http/index.ts";
import { DurableObject } from "../objects/instance.ts";
import { DurableObjectNamespace } from "../objects/namespace.ts";
import { HandleState, stateOf } from "../rpc/handles.ts";
import { workflowBinding } from "../workflows/binding.ts";
import { isWorkflowClass } from "../workflows/entrypoint.ts";
import { namespaceOf } from "./bindings.ts";
import { entrypointStub } from "./entrypoint-address.ts";
import { type ClassParts, DurableObjectClass, partsOfClass } from "./object-class.ts";
import { exportNamed, exportNames, settings } from "./settings.ts";

export const loopbackExports: Record<string, unknown> = {};

/** The class that a `DurableObjectClass`, or an object class's entry in `ctx.exports`, stands for. */
export function classPartsOf(value: unknown): ClassParts | undefined {
  const state = stateOf(value);
  return partsOfClass(state instanceof Loopback ? state.specialize({}) : value);
}

/** The binding that an entry of `ctx.exports` acts as. Any other value stands for itself. */
export function plainOf(value: unknown): unknown {
  const state = stateOf(value);
  return state instanceof Loopback ? state.plain : value;
}

/** A callable that otherwise acts as `plain` does. */
class Loopback extends HandleState {
  constructor(
    override readonly prototype: object,
    readonly plain: object,
    readonly specialize: (props: unknown) => object,
  ) {
    super();
  }

  override get(target: unknown, key: string | symbol): unknown {
    const value = super.get(target, key);
    const isMethod = typeof value === "function" && key !== "constructor" && !(key in Object.prototype) && !stateOf(value);
    return isMethod ? value.bind(this.plain) : value;
  }

  override apply(_target: unknown, _self: unknown, [options]: unknown[]): object {
    if (!isObject(options)) throw parameterError(this.prototype.constructor.name, "(called as function)", 1, "Options");
    const props: unknown = Reflect.get(options, "props");
    if (props !== undefined && !isObject(props)) throw fieldError("Options", "props", "Object");
    return this.specialize(props ?? {});
  }

  protected override wildcard(name: string): unknown {
    return Reflect.get(this.plain, name);
  }
}

/** The members of `base` are copied, not inherited, since a fetcher's prototype claims to have every name. */
function loopbackPrototype(name: string, base: { readonly prototype: object }): object {
  class Loop extends DurableObjectClass {}
  const { constructor: _, ...members } = Object.getOwnPropertyDescriptors(base.prototype) as PropertyDescriptorMap;
  Object.defineProperties(Object.setPrototypeOf(Loop.prototype, Object.prototype), members);
  defineInterface(Loop, name);
  return Loop.prototype;
}

let prototypes: Readonly<Record<"service" | "namespace" | "class", object>> | undefined;

/** Undefined for a Workflow that the configuration does not export. */
function loopbackOf(name: string): unknown {
  const workflow = settings.triggers.workflows.find((declared) => declared.exported && declared.class === name);
  const [exported, namespace] = [exportNamed(name), namespaceOf(name)];
  if (workflow || isWorkflowClass(exported)) return workflow && workflowBinding(workflow.name);
  prototypes ??= {
    service: loopbackPrototype("LoopbackServiceStub", Fetcher),
    namespace: loopbackPrototype("LoopbackDurableObjectNamespace", DurableObjectNamespace),
    class: loopbackPrototype("LoopbackDurableObjectClass", DurableObjectClass),
  };
  const asService = (props: unknown): object => entrypointStub({ name, props });
  const asClass = (props: unknown): object => new DurableObjectClass(INTERNAL, { className: name, props });
  const isObjectClass = typeof exported === "function" && exported.prototype instanceof DurableObject;
  const loopback = namespace
    ? new Loopback(prototypes.namespace, namespace, asClass)
    : isObjectClass
      ? new Loopback(prototypes.class, asClass({}), asClass)
      : new Loopback(prototypes.service, asService({}), asService);
  return loopback.makeProxy();
}

export function fillExports(): void {
  Object.setPrototypeOf(loopbackExports, Object.prototype);
  for (const name of exportNames()) {
    const loopback = loopbackOf(name);
    if (loopback !== undefined) loopbackExports[name] = loopback;
  }
}

/**
 * For a test that uses `exports` before the main module is there: any name that a class could have is taken for one.
 * `tryToFill` ends the guessing if the module has come since.
 */
export function guessExports(known: readonly string[], tryToFill: () => boolean): void {
  const get = (plain: object, name: string | symbol): unknown => {
    if (typeof name !== "string" || !/^[A-Z]/.test(name)) return Reflect.get(plain, name);
    return tryToFill() ? loopbackExports[name] : (loopbackExports[name] = loopbackOf(name));
  };
  for (const name of known) loopbackExports[name] = loopbackOf(name);
  Object.setPrototypeOf(loopbackExports, new Proxy({}, { get }));
}
