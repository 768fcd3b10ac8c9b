// `node:_http_common`: the checks that a few libraries borrow from Node.
import { METHODS } from "unenv/node/internal/http/constants";
import { NOT_HEADER_TEXT, TOKEN } from "./outgoing.ts";

export const methods = [...new Set([...(METHODS as string[]), "QUERY"])].toSorted();
export const CRLF = "\r\n";
export const chunkExpression = /\bchunked\b/i;
export const continueExpression = /\b100-continue\b/i;

export function _checkIsHttpToken(text: string): boolean {
  return TOKEN.test(text);
}

export function _checkInvalidHeaderChar(text: string): boolean {
  return NOT_HEADER_TEXT.test(text);
}
