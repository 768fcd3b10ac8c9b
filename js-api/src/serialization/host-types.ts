// The API classes that can be serialized, each of which registers its own layout.
import { raise } from "../core/conversions.ts";
import { HostTag } from "./format.ts";
import { dataCloneError } from "./intrinsics.ts";
import type { ValueReader } from "./value-reader.ts";
import type { ValueWriter } from "./value-writer.ts";

export interface HostType<Instance extends object = object> {
  readonly tag: HostTag;
  readonly prototype: Instance;
  write(value: Instance, writer: ValueWriter): void;
  read(reader: ValueReader): Instance;
}

const hostTypes: HostType[] = [];

export function defineHostType<Instance extends object>(type: HostType<Instance>): void {
  hostTypes.push(type);
}

/** Refuses a class, outside RPC, in the words that workerd has for it. */
export function defineRpcOnly({ name, prototype }: { readonly name: string; readonly prototype: object }): void {
  const refuse = (): never => raise(dataCloneError(`${name} can only be serialized for RPC.`));
  defineHostType({ tag: HostTag.External, prototype, write: refuse, read: refuse });
}

export function hostTypeOf(value: object): HostType | undefined {
  return hostTypes.find(({ prototype }) => Object.prototype.isPrototypeOf.call(prototype, value));
}

export function hostTypeTagged(wanted: number): HostType | undefined {
  return hostTypes.find(({ tag }) => tag === wanted);
}
