// `util.inspect` and `util.format`, on deno_web's port of Node's formatter, which the log uses too.
import {
  colors,
  createStylizeWithColor,
  formatValue,
  getDefaultInspectOptions,
  styles,
} from "ext:deno_web/01_console.js";
import { INSPECT } from "../../core/summary.ts";
import { validateObject, validateString } from "../validators.ts";

const defaultOptions = Object.seal({
  showHidden: false,
  depth: 2 as number | null,
  colors: false,
  customInspect: true,
  showProxy: false,
  maxArrayLength: 100 as number | null,
  maxStringLength: 10_000 as number | null,
  breakLength: 80,
  compact: 3,
  sorted: false,
  getters: false,
  numericSeparator: false,
});

export function inspect(value: unknown, options?: object | boolean, depth?: number | null, colored?: boolean): string {
  const context = { ...getDefaultInspectOptions(), ...defaultOptions, quotes: ["'", '"', "`"], inspect };
  if (depth !== undefined) context.depth = depth;
  if (colored !== undefined) context.colors = colored;
  if (typeof options === "boolean") context.showHidden = options;
  else Object.assign(context, options, { seen: [], budget: {}, indentationLvl: 0 });
  if (context.colors) Object.assign(context, { stylize: createStylizeWithColor(inspect.styles, inspect.colors) });
  context.maxArrayLength ??= Infinity;
  context.maxStringLength ??= Infinity;
  return formatValue(context, value, 0);
}
inspect.custom = INSPECT;
inspect.colors = colors;
inspect.styles = styles;
Object.defineProperty(inspect, "defaultOptions", {
  get: () => defaultOptions,
  set(options: unknown) {
    validateObject(options, "options");
    Object.assign(defaultOptions, options);
  },
});

/** Whether `%s` should use the object's own way of becoming text. */
function describesItself(value: object): boolean {
  if (typeof Reflect.get(value, Symbol.toPrimitive) === "function" && !(value instanceof Date)) return true;
  let owner: object | null = value;
  while (owner !== null && !Object.hasOwn(owner, "toString")) owner = Object.getPrototypeOf(owner);
  if (owner === null || typeof owner.toString !== "function") return false;
  const type: unknown = Object.getOwnPropertyDescriptor(owner, "constructor")?.value;
  return typeof type !== "function" || !Function.prototype.toString.call(type).includes("[native code]");
}

function toJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    if (error instanceof TypeError && error.message.includes("circular structure")) return "[Circular]";
    throw error;
  }
}

function formatOne(letter: string, value: unknown, options: object): string {
  const number = (convert: (text: string) => number): string =>
    inspect(typeof value === "symbol" ? NaN : convert(value as string), { ...options, colors: false });
  if (typeof value === "bigint" && "sdi".includes(letter)) return inspect(value, { ...options, colors: false });
  switch (letter) {
    case "s":
      if (typeof value === "number") return number(Number);
      if (typeof value !== "object" || value === null || describesItself(value)) return String(value);
      return inspect(value, { ...options, depth: 0, colors: false, compact: 3 });
    case "d":
      return number(Number);
    case "i":
      return number(parseInt);
    case "f":
      return number(parseFloat);
    case "j":
      return toJson(value);
    case "o":
      return inspect(value, { ...options, showHidden: true, showProxy: true, depth: 4 });
    case "O":
      return inspect(value, options);
    default:
      return "";
  }
}

export function formatWithOptions(options: object, ...values: unknown[]): string {
  validateObject(options, "inspectOptions");
  const [template] = values;
  const parts: string[] = [];
  let used = 0;
  if (typeof template === "string" && values.length > 1) {
    used = 1;
    const fill = (whole: string, letter: string): string =>
      letter === "%" ? "%" : used < values.length ? formatOne(letter, values[used++], options) : whole;
    parts.push(template.replace(/%([sdifjoOc%])/g, fill));
  }
  for (const value of values.slice(used)) parts.push(typeof value === "string" ? value : inspect(value, options));
  return parts.join(" ");
}

export function format(...values: unknown[]): string {
  return formatWithOptions({}, ...values);
}

export function stripVTControlCharacters(text: string): string {
  validateString(text, "str");
  // An operating system command up to its terminator, or a control sequence.
  return text.replace(
    // oxlint-disable-next-line no-control-regex
    /\x1b\][^\x07\x1b\x9c]*(?:\x07\x1b\\|\x07|\x1b\\|\x9c)|[\x1b\x9b][[()#;?]*[\d;:]*[A-PR-TZcf-nq-uy=><~]/g,
    "",
  );
}
