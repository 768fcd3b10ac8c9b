// `URLPattern`: deno_web's, with workerd's errors.
import { URLPattern as Pattern } from "ext:deno_web/01_urlpattern.js";
import { defineInterface } from "../core/conversions.ts";

const PARTS = [
  "protocol",
  "username",
  "password",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
  "hasRegExpGroups",
] as const;

function attempt<Result>(verb: string, run: () => Result): Result {
  try {
    return run();
  } catch {
    throw new TypeError(`Failed to ${verb} URLPattern`);
  }
}

export class URLPattern {
  readonly #pattern: Pattern;

  static {
    for (const part of PARTS) {
      Object.defineProperty(this.prototype, part, {
        get(this: URLPattern): unknown {
          return this.#pattern[part];
        },
        configurable: true,
      });
    }
  }

  constructor(input: unknown = {}, baseOrOptions?: unknown, options?: unknown) {
    this.#pattern = attempt("construct", () => new Pattern(input, baseOrOptions, options));
  }

  test(input: unknown = {}, base?: string): boolean {
    return attempt("test", () => this.#pattern.test(input, base));
  }

  exec(input: unknown = {}, base?: string): object | null {
    return attempt("exec", () => this.#pattern.exec(input, base));
  }
}
defineInterface(URLPattern, "URLPattern");
