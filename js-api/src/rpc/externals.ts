// The kinds of value that travel beside an RPC message's bytes, usually as ports.
import type { Port } from "../core/port.ts";

export interface ExternalType<Value extends object = object, Data = unknown> {
  matches(value: object): value is Value;
  /** Plain data that stands for the value. Ports that it needs go onto the end of `ports`, and their places into it. */
  pack(value: Value, ports: Port[]): Data;
  unpack(data: Data, ports: readonly Port[]): unknown;
}

/** A type's place here is its number in messages. */
export const externalTypes: ExternalType[] = [];

export function defineExternal<Value extends object, Data>(type: ExternalType<Value, Data>): void {
  externalTypes.push(type as ExternalType);
}
