// `util.MIMEType`, on the web platform's parser.
import { defineInterface } from "../../core/conversions.ts";
import { parseMimeType } from "../../web/mime-type.ts";

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;

function checkedToken(text: string, what: string): string {
  if (!TOKEN.test(`${text}`)) throw new TypeError(`Not a valid MIME ${what}`);
  return `${text}`.toLowerCase();
}

export class MIMEParams {
  readonly #values = new Map<string, string>();

  delete(name: string): void {
    this.#values.delete(`${name}`.toLowerCase());
  }

  get(name: string): string | null {
    return this.#values.get(`${name}`.toLowerCase()) ?? null;
  }

  has(name: string): boolean {
    return this.#values.has(`${name}`.toLowerCase());
  }

  set(name: string, value: string): void {
    if (/[^\t -~\x80-\xff]/.test(value)) throw new TypeError("Not a valid MIME parameter");
    this.#values.set(checkedToken(name, "parameter"), `${value}`);
  }

  entries(): Iterator<[string, string]> {
    return this.#values.entries();
  }

  keys(): Iterator<string> {
    return this.#values.keys();
  }

  values(): Iterator<string> {
    return this.#values.values();
  }

  [Symbol.iterator](): Iterator<[string, string]> {
    return this.entries();
  }

  toString(): string {
    const quoted = (value: string): string => (TOKEN.test(value) ? value : `"${value.replace(/["\\]/g, "\\$&")}"`);
    return Array.from(this.#values, ([name, value]) => `${name}=${quoted(value)}`).join(";");
  }

  toJSON(): string {
    return this.toString();
  }
}
defineInterface(MIMEParams, "MIMEParams");

export class MIMEType {
  #type: string;
  #subtype: string;
  readonly #params = new MIMEParams();

  constructor(text: string) {
    const parsed = parseMimeType(`${text}`);
    if (parsed === undefined) throw new TypeError(`Not a valid MIME type: ${text}`);
    [this.#type, this.#subtype] = parsed.essence.split("/");
    for (const [name, value] of parsed.parameters) this.#params.set(name, value);
  }

  get type(): string {
    return this.#type;
  }

  set type(type: string) {
    this.#type = checkedToken(type, "type");
  }

  get subtype(): string {
    return this.#subtype;
  }

  set subtype(subtype: string) {
    this.#subtype = checkedToken(subtype, "subtype");
  }

  get essence(): string {
    return `${this.#type}/${this.#subtype}`;
  }

  get params(): MIMEParams {
    return this.#params;
  }

  toString(): string {
    return [this.essence, `${this.#params}`].filter(Boolean).join(";");
  }

  toJSON(): string {
    return this.toString();
  }
}
defineInterface(MIMEType, "MIMEType");
