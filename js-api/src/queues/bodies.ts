// A message's body, to and from the bytes of its content type.
import type { ByteWriter } from "../serialization/byte-writer.ts";
import { appendForStorage, deserializeFromStorage } from "../serialization/codec.ts";
import { copyBytes, viewBytes } from "../web/bytes.ts";
import { decodeUtf8 } from "../web/encoding.ts";
import { CONTENT_TYPES, type ContentType } from "./wire.ts";

export function toContentType(name: string): ContentType {
  const lowerCase = name.toLowerCase();
  const known = CONTENT_TYPES.find((type) => type === lowerCase);
  if (known === undefined) throw new TypeError(`Unsupported queue message content type: ${name}`);
  return known;
}

function mismatch(contentType: ContentType, wanted: string, body: unknown): TypeError {
  return new TypeError(`Content Type "${contentType}" requires a value of type ${wanted}, but received: ${typeof body}`);
}

/** False for what JSON has no text for, such as a function. */
export function writeBody(writer: ByteWriter, body: unknown, contentType: ContentType): boolean {
  switch (contentType) {
    case "text":
      if (typeof body !== "string") throw mismatch(contentType, "string", body);
      writer.utf8(body);
      return true;
    case "bytes":
      if (!ArrayBuffer.isView(body)) throw mismatch(contentType, "ArrayBufferView", body);
      writer.raw(viewBytes(body));
      return true;
    case "json": {
      const json = JSON.stringify(body) as string | undefined;
      if (json !== undefined) writer.utf8(json);
      return json !== undefined;
    }
    case "v8":
      appendForStorage(writer, body);
      return true;
  }
}

/** The result shares no memory with `bytes`. */
export function decodeBody(bytes: Uint8Array, contentType: ContentType): unknown {
  switch (contentType) {
    case "text":
      return decodeUtf8(bytes);
    case "bytes":
      return copyBytes(bytes).buffer;
    case "json":
      return JSON.parse(decodeUtf8(bytes));
    case "v8":
      return deserializeFromStorage(bytes);
  }
}
