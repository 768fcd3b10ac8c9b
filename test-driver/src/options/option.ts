// Typed reading of the plugin's options. A wrong value throws, with its path.
import { inspect } from "node:util";

const isTable = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null && !Array.isArray(value);

function asksForNothing(value: unknown): boolean {
  if (value === undefined || value === null) return true;
  if (Array.isArray(value)) return value.length === 0;
  return isTable(value) && Object.getPrototypeOf(value) === Object.prototype && Object.values(value).every(asksForNothing);
}

/** For a mistake in a configuration, which a stack would only hide. */
export function mistake(message: string): never {
  throw Object.assign(new TypeError(message), { stack: "" });
}

export class Option {
  readonly #keysRead = new Set<string>();

  constructor(
    readonly value: unknown,
    readonly path = "",
  ) {}

  get isTable(): boolean {
    return isTable(this.value);
  }

  expected(wanted: string): never {
    const found = inspect(this.value, { depth: 0, maxStringLength: 80 });
    return mistake(`${this.path === "" ? "The plugin's options" : `The option \`${this.path}\``} must be ${wanted}, not ${found}.`);
  }

  refuse(reason: string): never {
    return mistake(`The option \`${this.path}\` is not supported by solid-workerd: ${reason}.`);
  }

  string(): string {
    return typeof this.value === "string" ? this.value : this.expected("a string");
  }

  boolean(): boolean {
    return typeof this.value === "boolean" ? this.value : this.expected("true or false");
  }

  number(): number {
    return typeof this.value === "number" ? this.value : this.expected("a number");
  }

  oneOf<Choice>(choices: Readonly<Record<string, Choice>>): Choice {
    return Object.hasOwn(choices, this.string()) ? choices[this.string()] : this.expected(`one of ${Object.keys(choices).join(", ")}`);
  }

  items(): Option[] {
    if (!Array.isArray(this.value)) return this.expected("a list");
    return this.value.map((item: unknown, index) => new Option(item, `${this.path}[${index}]`));
  }

  entries(): [string, Option][] {
    return Object.keys(this.#table()).map((key) => [key, this.#child(key)]);
  }

  /** A table's entries, or for a list of names, each name with itself. */
  named(): [string, Option][] {
    return Array.isArray(this.value) ? this.items().map((item) => [item.string(), item]) : this.entries();
  }

  get(key: string): Option | undefined {
    this.#keysRead.add(key);
    return this.#table()[key] === undefined ? undefined : this.#child(key);
  }

  /** Tools that generate options write every key that they know, mostly empty. */
  getUnlessEmpty(key: string): Option | undefined {
    const option = this.get(key);
    return asksForNothing(option?.value) ? undefined : option;
  }

  require(key: string): Option {
    return this.get(key) ?? mistake(`The option \`${this.path}\` needs \`${key}\`.`);
  }

  /** For a table that may be written as the string of its main `key` alone. */
  shorthand(key: string): string {
    return (this.isTable ? this.require(key) : this).string();
  }

  /** Those that ask for something, and that nothing has looked at. */
  unread(): Option[] {
    return this.entries().flatMap(([key, option]) => (this.#keysRead.has(key) || asksForNothing(option.value) ? [] : [option]));
  }

  #table(): Record<string, unknown> {
    return isTable(this.value) ? this.value : this.expected("an object");
  }

  #child(key: string): Option {
    return new Option(this.#table()[key], this.path === "" ? key : `${this.path}.${key}`);
  }
}
