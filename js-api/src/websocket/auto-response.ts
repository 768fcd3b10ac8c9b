// `WebSocketRequestResponsePair`: a text, and the text that answers it without waking the object.
import { constructorParameterError, defineInterface, isObject } from "../core/conversions.ts";

const OWNER = "WebSocketRequestResponsePair";

/** Undefined for anything that is not such a pair. */
export let textsOf: (value: unknown) => readonly [request: string, response: string] | undefined;

export class WebSocketRequestResponsePair {
  readonly #texts: readonly [string, string];

  static {
    textsOf = (value) => (isObject(value) && #texts in value ? value.#texts : undefined);
  }

  constructor(request: string, response: string) {
    if (arguments.length < 2) throw constructorParameterError(OWNER, arguments.length + 1, "string");
    this.#texts = [`${request}`, `${response}`];
  }

  get request(): string {
    return this.#texts[0];
  }

  get response(): string {
    return this.#texts[1];
  }
}
defineInterface(WebSocketRequestResponsePair, OWNER);
