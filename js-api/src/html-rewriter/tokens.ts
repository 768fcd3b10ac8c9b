// What handlers receive. A token holds nothing: it asks the paused rewriter, for as long as its handler runs.
import {
  assertInternal,
  defineInterface,
  illegalInvocation,
  INTERNAL,
  isObject,
  parameterError,
  raise,
  toDictionary,
} from "../core/conversions.ts";
import { isResponse, responseState } from "../http/response.ts";
import { BodySource } from "../transport/body-source.ts";
import { isReadableStream } from "../web/streams/index.ts";
import { ops, Pause, Place, Question, toParserText } from "./ops.ts";

export type Handler = (token: object) => unknown;

/** The transform that a token comes from. */
export interface Lender {
  readonly document: object;
  /** The one token that is valid. */
  readonly current: object | undefined;
  /** Each returns the number by which the rewriter will ask for what it was given. */
  addStream(source: BodySource): number;
  addEndTagHandler(handler: Handler): number;
  dropEndTagHandler(number: number): void;
}

const CONTENT = "string or JsReadableStream or Response";

/** Throws unless the token is valid. */
let lenderOf: (token: unknown) => Lender;

/** Gives its private field to the object that it is called with, so that no base class shows in a prototype chain. */
class Stamp {
  constructor(target: object) {
    return target;
  }
}

class Loan extends Stamp {
  readonly #lender: Lender;

  static {
    lenderOf = (token) => {
      if (!isObject(token) || !(#lender in token)) throw illegalInvocation();
      if (token.#lender.current === token) return token.#lender;
      throw new TypeError(
        "This content token is no longer valid. Content tokens are only valid during the execution of the relevant " +
          "content handler.",
      );
    };
  }

  constructor(key: unknown, token: object, lender: Lender, properties: readonly Property[]) {
    assertInternal(key);
    super(token);
    this.#lender = lender;
    for (let i = 0; i < properties.length; i++)
      Object.defineProperty(token, properties[i].name, properties[i].descriptor);
  }
}

function ask(token: unknown, question: number, first = "", second = ""): unknown {
  return ops.op_html_ask(lenderOf(token).document, question, first, second, 0);
}

/** As in workerd, a token's properties are its own. */
interface Property {
  readonly name: string;
  readonly descriptor: PropertyDescriptor;
}

function property(name: string, read: number | ((token: Element) => unknown), writable = false): Property {
  function get(this: Element): unknown {
    return typeof read === "number" ? ask(this, read) : read(this);
  }
  function set(this: object, value: unknown): void {
    if (writable) ask(this, Question.SetValue, toParserText(value));
    else throw new TypeError(`Cannot assign to read only property '${name}' of object '#<${this.constructor.name}>'`);
  }
  return { name, descriptor: { get, set, enumerable: true, configurable: true } };
}

const REMOVED = property("removed", Question.Removed);

function stringParameter(method: string, values: readonly unknown[], index: number): string {
  return index < values.length
    ? toParserText(values[index])
    : raise(parameterError("Element", method, index + 1, "string"));
}

/** Finishes a token's class with `remove`, if it is among `methods`, and the methods that insert content. */
function defineToken(
  type: { readonly prototype: object },
  owner: string,
  methods: readonly (keyof typeof Place | "remove")[],
  takesStreams = false,
): void {
  for (const name of methods) {
    const { [name]: method } = {
      [name](this: object, ...values: unknown[]): object {
        if (name === "remove") ask(this, Question.Remove);
        else insert(this, owner, name, values, takesStreams);
        return this;
      },
    };
    Object.defineProperty(type.prototype, name, { value: method, writable: true, configurable: true });
  }
  defineInterface(type, owner);
}

function insert(
  token: object,
  owner: string,
  method: keyof typeof Place,
  values: unknown[],
  takesStreams: boolean,
): void {
  if (values.length === 0) throw parameterError(owner, method, 1, CONTENT);
  const [content, options] = values as [unknown, { html: unknown } | undefined];
  const isText = !isReadableStream(content) && !isResponse(content);
  const text = isText ? toParserText(content) : "";
  const isHtml = !!(toDictionary(options) ?? raise(parameterError(owner, method, 2, "ContentOptions"))).html;
  if (!isText && !takesStreams) {
    throw new TypeError(
      "Replacing content in HTML comments using a ReadableStream or Response object is not implemented. You must " +
        "provide a string.",
    );
  }
  const lender = lenderOf(token);
  if (isText) return ops.op_html_insert(lender.document, Place[method], text, 0, isHtml);
  const source = isResponse(content) ? responseState(content).source : BodySource.ofStream(content);
  if (source !== undefined) ops.op_html_insert(lender.document, Place[method], "", lender.addStream(source), isHtml);
}

let attributeEditsOf: (element: Element) => number;

class AttributesIterator {
  readonly #element: Element;
  readonly #edits: number;
  readonly #namesAndValues: readonly string[];
  #index = 0;

  constructor(key: unknown, element: Element) {
    assertInternal(key);
    this.#namesAndValues = ask(element, Question.Attributes) as string[];
    this.#element = element;
    this.#edits = attributeEditsOf(element);
  }

  next(): IteratorResult<[string, string], undefined> {
    lenderOf(this.#element);
    if (this.#edits !== attributeEditsOf(this.#element)) {
      throw new Error(
        "The attributes of this element have been modified during iteration. You must create a new iterator after " +
          "modifying attributes.",
      );
    }
    const texts = this.#namesAndValues;
    if (this.#index === texts.length) return { done: true, value: undefined };
    return { done: false, value: [texts[this.#index++], texts[this.#index++]] };
  }
}
defineInterface(AttributesIterator, "AttributesIterator");
Object.setPrototypeOf(AttributesIterator.prototype, Object.getPrototypeOf(Object.getPrototypeOf([].values())));

const ELEMENT_PROPERTIES = [
  property("namespaceURI", Question.Namespace),
  REMOVED,
  property("attributes", (element) => new AttributesIterator(INTERNAL, element)),
  property("tagName", Question.Value, true),
];

class Element {
  #attributeEdits = 0;
  #endTagHandler = 0;

  static {
    attributeEditsOf = (element) => element.#attributeEdits;
  }

  constructor(key: unknown, lender: Lender) {
    void new Loan(key, this, lender, ELEMENT_PROPERTIES);
  }

  getAttribute(...values: unknown[]): string | null {
    return ask(this, Question.Attribute, stringParameter("getAttribute", values, 0)) as string | null;
  }

  hasAttribute(...values: unknown[]): boolean {
    return ask(this, Question.Attribute, stringParameter("hasAttribute", values, 0)) !== null;
  }

  setAttribute(...values: unknown[]): this {
    const name = stringParameter("setAttribute", values, 0);
    ask(this, Question.SetAttribute, name, stringParameter("setAttribute", values, 1));
    this.#attributeEdits++;
    return this;
  }

  removeAttribute(...values: unknown[]): this {
    ask(this, Question.RemoveAttribute, stringParameter("removeAttribute", values, 0));
    this.#attributeEdits++;
    return this;
  }

  removeAndKeepContent(): this {
    ask(this, Question.RemoveAndKeepContent);
    return this;
  }

  onEndTag(handler: unknown): void {
    if (typeof handler !== "function") throw parameterError("Element", "onEndTag", 1, "function");
    const lender = lenderOf(this);
    lender.dropEndTagHandler(this.#endTagHandler);
    this.#endTagHandler = lender.addEndTagHandler(handler as Handler);
  }
}
defineToken(Element, "Element", ["before", "after", "prepend", "append", "replace", "remove", "setInnerContent"], true);

type TokenClass = new (key: unknown, lender: Lender) => object;

function tokenClass(properties: readonly Property[], ...definition: DefinitionOfToken): TokenClass {
  const type = class {
    constructor(key: unknown, lender: Lender) {
      void new Loan(key, this, lender, properties);
    }
  };
  defineToken(type, ...definition);
  return type;
}

type DefinitionOfToken = Parameters<typeof defineToken> extends [unknown, ...infer Rest] ? Rest : never;

const SIBLING_METHODS = ["before", "after", "replace", "remove"] as const;

export const TOKEN_CLASSES: Readonly<Record<number, TokenClass>> = {
  [Pause.Element]: Element,
  [Pause.Comment]: tokenClass([REMOVED, property("text", Question.Value, true)], "Comment", SIBLING_METHODS),
  [Pause.Text]: tokenClass(
    [REMOVED, property("lastInTextNode", Question.LastInTextNode), property("text", Question.Value)],
    "Text",
    SIBLING_METHODS,
    true,
  ),
  [Pause.Doctype]: tokenClass(
    [
      property("systemId", Question.SystemId),
      property("publicId", Question.PublicId),
      property("name", Question.Value),
    ],
    "Doctype",
    [],
  ),
  [Pause.DocumentEnd]: tokenClass([], "DocumentEnd", ["append"]),
  [Pause.EndTag]: tokenClass([property("name", Question.Value, true)], "EndTag", ["before", "after", "remove"], true),
};
