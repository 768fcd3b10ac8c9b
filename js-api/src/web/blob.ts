// `Blob` and `File`. Their bytes are in memory and never change, so slices share them and reads settle at once.
import { currentContext } from "../core/context.ts";
import { constructorParameterError, defineInterface, isObject, raise, toDictionary } from "../core/conversions.ts";
import { type Bytes, concatBytes, isBufferSource, viewBytes } from "./bytes.ts";
import { decodeUtf8, encodeUtf8 } from "./encoding.ts";
import { type ReadableStream, streamFromBytes } from "./streams/index.ts";

const MAX_BLOB_BYTES = 128 << 20;

export let isBlob: (value: unknown) => value is Blob;
/** Not a copy: the caller must not change, transfer or expose them. */
export let blobBytes: (blob: Blob) => Bytes;
let fill: <Filled extends Blob>(blob: Filled, bytes: Bytes, type: string) => Filled;

function normalizeType(value: unknown = ""): string {
  const type = `${value}`;
  return /^[ -\x7f]*$/.test(type) ? type.toLowerCase() : "";
}

function joinParts(parts: readonly unknown[]): Bytes {
  if (parts.length === 1 && isBlob(parts[0])) return blobBytes(parts[0]);
  const pieces = Array.from(parts, (part) =>
    isBlob(part) ? blobBytes(part) : isBufferSource(part) ? viewBytes(part) : encodeUtf8(`${part}`),
  );
  let size = 0;
  for (const piece of pieces) {
    size += piece.length;
    if (size > MAX_BLOB_BYTES) throw new RangeError(`Blob size ${size} exceeds limit ${MAX_BLOB_BYTES}`);
  }
  return concatBytes(pieces);
}

export class Blob {
  #bytes: Bytes;
  #type: string;

  static {
    isBlob = (value): value is Blob => isObject(value) && #bytes in value;
    blobBytes = (blob) => blob.#bytes;
    fill = (blob, bytes, type) => {
      blob.#bytes = bytes;
      blob.#type = type;
      return blob;
    };
  }

  constructor(parts: readonly unknown[] = [], options?: { type?: string }) {
    if (!Array.isArray(parts)) throw constructorParameterError("Blob", 1, "Array");
    this.#bytes = joinParts(parts);
    this.#type = normalizeType((toDictionary(options) ?? raise(constructorParameterError("Blob", 2, "Options"))).type);
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return makeBlob(this.#bytes.subarray(start, end), normalizeType(type));
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#bytes.slice().buffer;
  }

  async bytes(): Promise<Bytes> {
    return this.#bytes.slice();
  }

  async text(): Promise<string> {
    return decodeUtf8(this.#bytes);
  }

  stream(): ReadableStream {
    currentContext();
    return streamFromBytes(this.#bytes);
  }
}
defineInterface(Blob, "Blob");

export let isFile: (value: unknown) => value is File;

export class File extends Blob {
  readonly #name: string;
  readonly #lastModified: number;

  static {
    isFile = (value): value is File => isObject(value) && #name in value;
  }

  constructor(parts: readonly unknown[] = [], name: string, options?: { type?: string; lastModified?: number }) {
    if (!Array.isArray(parts)) throw constructorParameterError("File", 1, "Array");
    if (arguments.length < 2) throw constructorParameterError("File", 2, "string");
    const { type, lastModified = Date.now() } =
      toDictionary(options) ?? raise(constructorParameterError("File", 3, "Options"));
    super(parts, { type });
    this.#name = `${name}`;
    this.#lastModified = +lastModified || 0;
  }

  get name(): string {
    return this.#name;
  }

  get lastModified(): number {
    return this.#lastModified;
  }
}
defineInterface(File, "File");

/** Takes `bytes` without copying them, and `type` as it is. */
export function makeBlob(bytes: Bytes, type = ""): Blob {
  return fill(new Blob(), bytes, type);
}

export function makeFile(bytes: Bytes, name: string, type: string, lastModified?: number): File {
  return fill(new File([], name, { lastModified }), bytes, type);
}
