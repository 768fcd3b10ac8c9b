// The standard's parser of Content-Type values, which is deno_web's.
import * as mimesniff from "ext:deno_web/01_mimesniff.js";

export interface MimeType {
  /** Such as "text/html", in lower case. */
  readonly essence: string;
  readonly parameters: ReadonlyMap<string, string>;
}

export function parseMimeType(text: string): MimeType | undefined {
  const type = mimesniff.parseMimeType(text);
  return type === null ? undefined : { essence: `${type.type}/${type.subtype}`, parameters: type.parameters };
}

/** The type of a body's Blob: the last usable one in a Content-Type header, serialized, or else "". */
export function blobTypeOf(contentType: string): string {
  const type = mimesniff.extractMimeType(contentType.match(/(?:"(?:[^"\\]|\\.)*"?|[^",])+/g) ?? []);
  return type === null ? "" : mimesniff.serializeMimeType(type);
}
