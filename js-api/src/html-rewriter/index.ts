// `HTMLRewriter`, on runtime/html.
import { currentContext } from "../core/context.ts";
import { defineInterface, fieldError, parameterError, toDictionary } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { exposeGlobals } from "../core/globals.ts";
import { CONTENT_TYPE, valueOf } from "../http/header-lines.ts";
import { isResponse, Response, responseState } from "../http/response.ts";
import { BodySource } from "../transport/body-source.ts";
import { parseMimeType } from "../web/mime-type.ts";
import { ops, Pause, toParserText } from "./ops.ts";
import type { Handler } from "./tokens.ts";
import { type Rule, Transform } from "./transform.ts";

const ELEMENT_HANDLERS = { element: Pause.Element, comments: Pause.Comment, text: Pause.Text };
const DOCUMENT_HANDLERS = { doctype: Pause.Doctype, comments: Pause.Comment, text: Pause.Text, end: Pause.DocumentEnd };

/** Reads the dictionary that is parameter number `position` of `method`. */
function readRule(method: string, values: unknown[], position: number, type: string, kinds: object): Rule {
  const handlers = values.length < position ? undefined : toDictionary(values[position - 1] as Record<string, unknown>);
  if (handlers === undefined) throw parameterError("HTMLRewriter", method, position, type);
  const rule: Handler[] = [];
  for (const [name, kind] of Object.entries(kinds)) {
    const handler = handlers[name];
    if (typeof handler === "function") rule[kind] = (token) => Reflect.apply(handler, handlers, [token]);
    else if (handler !== undefined) throw fieldError(type, name, "function");
  }
  return rule;
}

class HTMLRewriter {
  readonly #parsedRules = ops.op_html_rules();
  readonly #rules: Rule[] = [];

  on(...values: unknown[]): this {
    if (values.length === 0) throw parameterError("HTMLRewriter", "on", 1, "string");
    return this.#add(toParserText(values[0]), readRule("on", values, 2, "ElementContentHandlers", ELEMENT_HANDLERS));
  }

  onDocument(...values: unknown[]): this {
    return this.#add(undefined, readRule("onDocument", values, 1, "DocumentContentHandlers", DOCUMENT_HANDLERS));
  }

  transform(response: unknown): Response {
    if (!isResponse(response)) throw parameterError("HTMLRewriter", "transform", 1, "Response");
    const { status, source, lines } = responseState(response);
    if (status === 0) throw new TypeError("HTMLRewriter cannot transform an error response");
    if (source === undefined) return response;
    currentContext();
    const rewritten = new Response(null, response);
    const charset = parseMimeType(valueOf(lines, CONTENT_TYPE) ?? "")?.parameters.get("charset") ?? "utf-8";
    const document = ops.op_html_start(this.#parsedRules, charset, flags.html_rewriter_treats_esi_include_as_void_tag);
    responseState(rewritten).source = BodySource.of(new Transform(document, this.#rules, source));
    return rewritten;
  }

  #add(selector: string | undefined, rule: Rule): this {
    const kinds = rule.reduce((bits, _, kind) => bits | (1 << kind), 0);
    ops.op_html_add_rule(this.#parsedRules, selector, kinds);
    this.#rules.push(rule);
    return this;
  }
}
defineInterface(HTMLRewriter, "HTMLRewriter");

exposeGlobals({ HTMLRewriter });
