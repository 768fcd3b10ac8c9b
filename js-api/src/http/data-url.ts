// What fetching a `data:` URL gives.
import { BodySource } from "../transport/body-source.ts";
import { atob } from "../web/encoding.ts";
import { blobTypeOf } from "../web/mime-type.ts";
import { normalizeUrl } from "../web/url.ts";
import { CONTENT_TYPE } from "./header-lines.ts";
import type { RequestState } from "./request.ts";
import { ResponseState } from "./response.ts";

const BASE64_LABEL = /; *base64$/i;

/** Undefined if the URL is malformed. */
export function readDataUrl({ url, method }: RequestState): ResponseState | undefined {
  const parts = /^data:([^,#]*),([^#]*)/.exec(normalizeUrl(url) ?? "");
  if (parts === null) return undefined;
  const label = parts[1].trim();
  // A URL in normal form is ASCII, so each character is now one byte.
  let binary = parts[2].replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  if (BASE64_LABEL.test(label)) {
    const digits = binary.replace(/[^A-Za-z\d+/]/g, "");
    binary = atob(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
  const type = blobTypeOf(label.replace(BASE64_LABEL, "").replace(/^;/, "text/plain;"));
  const response = new ResponseState();
  response.statusText = "OK";
  response.lines = CONTENT_TYPE + (type || "text/plain;charset=US-ASCII");
  if (method === "GET") response.source = BodySource.of(Uint8Array.from(binary, (byte) => byte.charCodeAt(0)));
  return response;
}
