// What a recorded span has been told, within its size limit, as `runtime/telemetry/src/span.rs` reads it.
import { isObject } from "../core/conversions.ts";

const MAX_CHARACTERS = 64 * 1024;
const MAX_NAME_CHARACTERS = 512;
const STATUSES: readonly unknown[] = ["unset", "ok", "error"];
const { stringify } = JSON;

type Attributes = Record<string, unknown>;

/** Rust cannot read half of a surrogate pair. */
function toText(value: unknown, maxCharacters = MAX_CHARACTERS): string {
  return String(value).slice(0, maxCharacters).toWellFormed();
}

/** `null` for what OpenTelemetry has no type for. */
function toScalar(value: unknown): unknown {
  if (typeof value === "string") return toText(value);
  return typeof value === "boolean" || typeof value === "number" ? value : null;
}

function toAttribute(value: unknown): unknown {
  return Array.isArray(value) ? Array.from(value.slice(0, MAX_CHARACTERS), toScalar) : toScalar(value);
}

function toAttributes(source: unknown): Attributes {
  const entries = isObject(source) ? Object.entries(source) : [];
  return Object.fromEntries(entries.map(([key, value]) => [toText(key), toAttribute(value)]).filter(([, value]) => value !== null));
}

export class SpanRecord {
  name = "";
  attributes: Attributes = Object.create(null);
  status: unknown = "unset";
  statusMessage = "";
  exceptions: Attributes[] = [];
  links: object[] = [];
  droppedAttributes = 0;
  #characters = 0;

  constructor(name: unknown) {
    this.setName(name);
  }

  setName(name: unknown): void {
    this.name = toText(name, MAX_NAME_CHARACTERS);
  }

  setAttributes(source: unknown): void {
    for (const [key, value] of Object.entries(toAttributes(source))) {
      const former = this.attributes[key];
      if (this.#admit([key, value], former === undefined ? 0 : stringify([key, former]).length)) this.attributes[key] = value;
    }
  }

  setStatus(status: unknown): void {
    const { code, message = "" } = Object(status) as Attributes;
    if (!STATUSES.includes(code) || this.status === "ok") return;
    this.status = code;
    this.statusMessage = code === "error" ? toText(message, MAX_NAME_CHARACTERS) : "";
  }

  addException(exception: unknown): void {
    const { code, name, message, stack } = (isObject(exception) ? exception : { message: exception }) as Attributes;
    const type = name ?? code?.toString();
    const attributes = toAttributes({ "exception.type": type, "exception.message": message, "exception.stacktrace": stack });
    if (this.#admit(attributes)) this.exceptions.push(attributes);
  }

  addLink(given: unknown): void {
    const { context, attributes } = Object(given) as Attributes;
    const { traceId, spanId } = Object(context) as Attributes;
    const link = { traceId: toText(traceId), spanId: toText(spanId), attributes: toAttributes(attributes) };
    if (this.#admit(link)) this.links.push(link);
  }

  toText(): string {
    return stringify(this);
  }

  #admit(addition: unknown, freedCharacters = 0): boolean {
    const characters = this.#characters + stringify(addition).length - freedCharacters;
    if (characters <= MAX_CHARACTERS) this.#characters = characters;
    else this.droppedAttributes++;
    return characters <= MAX_CHARACTERS;
  }
}
