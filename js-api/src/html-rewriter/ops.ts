// The ops and numbers of runtime/isolate/src/ops/html.rs.
import { core } from "ext:core/mod.js";
import { declareOps } from "../core/ops.ts";
import type { Bytes } from "../web/bytes.ts";

/** The first six are tokens. An op returns one of these, plus `PAUSE_KINDS` times the number of a handler or an input. */
export const Pause = {
  Element: 0,
  Comment: 1,
  Text: 2,
  Doctype: 3,
  DocumentEnd: 4,
  EndTag: 5,
  Input: 6,
  Output: 7,
  Done: 8,
} as const;
export const PAUSE_KINDS = 16;

export const Question = {
  Value: 0,
  SetValue: 1,
  Removed: 2,
  Remove: 3,
  RemoveAndKeepContent: 4,
  Namespace: 5,
  LastInTextNode: 6,
  PublicId: 7,
  SystemId: 8,
  Attributes: 9,
  Attribute: 10,
  SetAttribute: 11,
  RemoveAttribute: 12,
  OnEndTag: 13,
} as const;

/** By the name of the method that inserts there. */
export const Place = { before: 0, after: 1, replace: 2, prepend: 3, append: 4, setInnerContent: 5 } as const;

export const ops = declareOps<{
  op_html_rules(): object;
  op_html_add_rule(rules: object, selector: string | undefined, kinds: number): void;
  op_html_start(rules: object, charset: string, esi: boolean): object;
  op_html_write(document: object, bytes: Bytes): number;
  op_html_proceed(document: object): number;
  op_html_ask(document: object, question: number, first: string, second: string, number: number): unknown;
  op_html_insert(document: object, place: number, text: string, input: number, isHtml: boolean): void;
  op_html_output(document: object): Bytes;
  op_html_stop(document: object): void;
}>();

/** Like workerd, the parser refuses half of a surrogate pair. */
export function toParserText(value: unknown): string {
  const text = `${value}`;
  if (text.isWellFormed()) return text;
  const offsetBytes = core.byteLength(text.slice(0, text.search(/\p{Surrogate}/u)));
  throw new TypeError(`Parser error: invalid utf-8 sequence of 1 bytes from index ${offsetBytes}`);
}
