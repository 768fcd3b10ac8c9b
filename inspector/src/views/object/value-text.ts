// A stored value over several lines. The server sends plain JSON where that is exact, and `{ $type, ... }` elsewhere.

interface Typed {
  readonly $type?: string;
  readonly value?: string;
  readonly entries?: readonly (readonly [unknown, unknown])[];
  readonly values?: readonly unknown[];
  readonly hex?: string;
  readonly name?: string;
  readonly message?: string;
  readonly path?: readonly unknown[];
}

const LINE_CHARS = 60;

function block(open: string, items: readonly string[], close: string): string {
  if (items.length === 0) return open + close;
  const line = items.join(", ");
  if (line.length <= LINE_CHARS && !line.includes("\n")) return `${open} ${line} ${close}`;
  return `${open}\n  ${items.join(",\n").replaceAll("\n", "\n  ")}\n${close}`;
}

const keyText = (key: unknown): string => (typeof key === "string" && /^[a-z_$][\w$]*$/i.test(key) ? key : valueText(key));
const property = ([key, value]: readonly [unknown, unknown]): string => `${keyText(key)}: ${valueText(value)}`;

export function valueText(stored: unknown): string {
  if (Array.isArray(stored)) return block("[", stored.map(valueText), "]");
  if (typeof stored !== "object" || stored === null) return JSON.stringify(stored);
  const { $type: type, value, entries, values, hex, name, message, path } = stored as Typed;
  if (type === undefined) return block("{", Object.entries(stored).map(property), "}");
  if (type === "Map" && entries) return block("Map {", entries.map(([key, item]) => `${valueText(key)} => ${valueText(item)}`), "}");
  if (entries) return block(type === "Object" ? "{" : `${type} {`, entries.map(property), "}");
  if (values) return block(`${type} {`, values.map(valueText), "}");
  if (hex !== undefined) return `${type} <${hex.replace(/..\B/g, "$& ")}>`;
  if (message !== undefined) return `${name}: ${message}`;
  if (path) return `[the same as ${["value", ...path].join(".")}]`;
  if (type === "BigInt") return `${value}n`;
  if (type === "Number" || type === "RegExp") return `${value}`;
  return value === undefined ? type : `${type}(${value})`;
}
