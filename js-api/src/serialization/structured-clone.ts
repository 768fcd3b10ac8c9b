// The global `structuredClone`.
import { core } from "ext:core/mod.js";
import { isObject, parameterError } from "../core/conversions.ts";
import { write } from "./codec.ts";
import { dataCloneError } from "./intrinsics.ts";
import { ValueReader } from "./value-reader.ts";

const NOT_TRANSFERABLE = "Object is not transferable.";

export function structuredClone(...values: [value: unknown, options?: { transfer?: unknown } | null]): unknown {
  if (values.length < 1) throw parameterError("ServiceWorkerGlobalScope", "structuredClone", 1, "Value");
  const value = values[0];
  const options = values[1] ?? null;
  if (options !== null && !isObject(options)) {
    throw parameterError("ServiceWorkerGlobalScope", "structuredClone", 2, "StructuredCloneOptions");
  }
  const transfer = options?.transfer;
  const transferred = transfer === undefined ? undefined : buffersToTransfer(transfer);
  // Buffers go around the bytes, by their place in this list, so that they are copied once at most.
  const buffers: object[] = [];
  const replace = (object: object): number | undefined => {
    if (!core.isAnyArrayBuffer(object)) return undefined;
    if (!core.isArrayBuffer(object) || transferred?.has(object)) return buffers.push(object) - 1;
    return object.resizable ? undefined : buffers.push(new Uint8Array(object).slice().buffer) - 1;
  };

  return write(value, { flattensInstances: true, replace, replacesBuffers: true }, false, ({ bytes, length }) => {
    const moved = transferred && new Map<object, object>(Array.from(transferred, (buffer) => [buffer, move(buffer)]));
    const revive = (place: unknown): object => moved?.get(buffers[place as number]) ?? buffers[place as number];
    return new ValueReader(bytes, length, true, revive).value();
  });
}

function buffersToTransfer(transfer: unknown): Set<ArrayBuffer> {
  if (!Array.isArray(transfer)) {
    throw new TypeError(
      "Incorrect type for the 'transfer' field on 'StructuredCloneOptions': the provided value is not of type 'Array'.",
    );
  }
  return new Set(
    transfer.map((item: unknown) => {
      const buffer = ArrayBuffer.isView(item) ? item.buffer : item;
      if (!isObject(buffer)) throw new TypeError("Object is not transferable");
      if (!core.isArrayBuffer(buffer)) throw dataCloneError(NOT_TRANSFERABLE);
      return buffer;
    }),
  );
}

function move(buffer: ArrayBuffer): ArrayBuffer {
  try {
    return buffer.detached ? new ArrayBuffer(0) : buffer.transfer();
  } catch {
    throw dataCloneError(NOT_TRANSFERABLE);
  }
}
