// IP addresses: telling them from names, `SocketAddress` and `BlockList`.
import { INSPECT } from "../../core/summary.ts";
import { URL } from "../../web/url.ts";
import { invalidArgType, invalidArgValue, nodeError, outOfRange } from "../errors.ts";
import { inspect } from "../util/inspect.ts";
import { validateInteger, validateObject, validateOneOf, validateString } from "../validators.ts";

type Family = "ipv4" | "ipv6";

const FAMILIES = ["ipv4", "ipv6"] as const;
const LABELS = { ipv4: "IPv4", ipv6: "IPv6" } as const;
const BITS = { ipv4: 32, ipv6: 128 } as const;
/** Where the IPv4 addresses lie among the IPv6 ones. */
const MAPPED_IPV4 = 0xffffn << 32n;

export function isIPv4(input: unknown): boolean {
  const parts = `${input}`.split(".");
  return parts.length === 4 && parts.every((part) => /^(?:0|[1-9]\d{0,2})$/.test(part) && Number(part) < 256);
}

/** The shortest form of an IPv6 address, without its zone. */
export function canonicalIPv6(text: string): string | undefined {
  const address = /^([\da-f:.]+)(?:%[\da-z.:-]+)?$/i.exec(text)?.[1];
  return address && URL.parse(`http://[${address}]`)?.hostname.slice(1, -1);
}

export function isIPv6(input: unknown): boolean {
  return canonicalIPv6(`${input}`) !== undefined;
}

export function isIP(input: unknown): 0 | 4 | 6 {
  return isIPv4(input) ? 4 : isIPv6(input) ? 6 : 0;
}

/** `host` as it is written before a port. */
export function bracketed(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}

export function toPortNumber(port: unknown, name = "Port"): number {
  const isNumeric = typeof port === "number" || (typeof port === "string" && port.trim() !== "");
  if (isNumeric && Number(port) === (Number(port) & 0xffff)) return Number(port);
  const message = `${name} should be >= 0 and < 65536. Received ${typeof port}.`;
  throw nodeError("ERR_SOCKET_BAD_PORT", message);
}

export function invalidAddress(address: unknown): Error {
  return nodeError("ERR_INVALID_IP_ADDRESS", `Invalid IP address: ${address}`, TypeError);
}

/** Both families on one scale. Undefined if `address` is not of `family`. */
function numberOf(address: string, family: Family): bigint | undefined {
  const join = (parts: string[], bits: bigint): bigint => parts.reduce((sum, part) => (sum << bits) | BigInt(part), 0n);
  if (family === "ipv4") return isIPv4(address) ? MAPPED_IPV4 | join(address.split("."), 8n) : undefined;
  const halves = canonicalIPv6(address)?.split("::");
  if (halves === undefined) return undefined;
  const [high, low = []] = halves.map((half) => half.split(":").map((group) => `0x0${group}`));
  return (join(high, 16n) << BigInt(128 - 16 * high.length)) | join(low, 16n);
}

function toFamily(value: unknown, name: string): Family {
  const family = typeof value === "string" ? value.toLowerCase() : value;
  validateOneOf(family, name, FAMILIES);
  return family;
}

interface AddressFields {
  address: string;
  port: number;
  family: Family;
  flowlabel: number;
}

export class SocketAddress {
  readonly #fields: AddressFields;

  static isSocketAddress(value: unknown): value is SocketAddress {
    return value instanceof SocketAddress;
  }

  static parse(input: unknown): SocketAddress | undefined {
    validateString(input, "input");
    // A scheme without a default port would leave numbers such as 0x7f.1 unparsed, so the port is read apart.
    const address = URL.parse(`http://${input}`)?.hostname.replace(/^\[|\]$/g, "") ?? "";
    if (isIP(address) === 0) return undefined;
    const port = Number(URL.parse(`tcp://${input}`)?.port ?? 0);
    return new SocketAddress({ address, port, family: isIPv4(address) ? "ipv4" : "ipv6" });
  }

  constructor(options: Partial<AddressFields> = {}) {
    validateObject(options, "options");
    const family = toFamily(options.family || "ipv4", "options.family");
    const { address = family === "ipv4" ? "127.0.0.1" : "::", port = 0, flowlabel = 0 } = options;
    validateString(address, "options.address");
    this.#fields = { address, port: toPortNumber(port, "options.port"), family, flowlabel };
    validateInteger(flowlabel, "options.flowlabel", 0, 2 ** 32 - 1);
    if (numberOf(address, family) === undefined)
      throw nodeError("ERR_INVALID_ADDRESS", "Invalid socket address", TypeError);
  }

  get address(): string {
    return this.#fields.address;
  }

  get port(): number {
    return this.#fields.port;
  }

  get family(): Family {
    return this.#fields.family;
  }

  get flowlabel(): number {
    return this.#fields.flowlabel;
  }

  toJSON(): AddressFields {
    return { ...this.#fields };
  }

  [INSPECT](depth: number, options: object): unknown {
    return depth < 0 ? this : `SocketAddress ${inspect(this.toJSON(), options)}`;
  }
}

function readAddress(value: unknown, name: string, family: unknown): { address: string; family: Family } {
  if (value instanceof SocketAddress) return value;
  validateString(value, name);
  return { address: value, family: toFamily(family, "family") };
}

function readEndpoint(value: unknown, name: string, wanted: unknown): { address: string; family: Family; at: bigint } {
  const { address, family } = readAddress(value, name, wanted);
  const at = numberOf(address, family);
  if (at === undefined) throw invalidAddress(`Invalid ${LABELS[family]} address`);
  return { address, family, at };
}

export class BlockList {
  readonly #rules: { text: string; first: bigint; last: bigint }[] = [];

  static isBlockList(value: unknown): value is BlockList {
    return value instanceof BlockList;
  }

  addAddress(value: unknown, wanted: unknown = "ipv4"): void {
    const { address, family, at } = readEndpoint(value, "address", wanted);
    this.#rules.push({ text: `Address: ${LABELS[family]} ${address}`, first: at, last: at });
  }

  addRange(from: unknown, to: unknown, wanted: unknown = "ipv4"): void {
    const start = readEndpoint(from, "start", wanted);
    const end = readEndpoint(to, "end", start.family);
    if (end.family !== start.family) throw invalidArgValue("end", to, "must be same family as start");
    if (start.at > end.at) throw invalidArgValue("start", start.address, "must come before end");
    const text = `Range: ${LABELS[start.family]} ${start.address}-${end.address}`;
    this.#rules.push({ text, first: start.at, last: end.at });
  }

  addSubnet(network: unknown, prefix: unknown, wanted: unknown = "ipv4"): void {
    const bits = BITS[readAddress(network, "network", wanted).family];
    validateInteger(prefix, "prefix");
    if (prefix < 0 || prefix > bits) throw outOfRange("prefix", `between 0 and ${bits}`, prefix);
    const { address, family, at } = readEndpoint(network, "network", wanted);
    const hosts = (1n << BigInt(bits - prefix)) - 1n;
    this.#rules.push({ text: `Subnet: ${LABELS[family]} ${address}/${prefix}`, first: at & ~hosts, last: at | hosts });
  }

  check(value: unknown, wanted: unknown = "ipv4"): boolean {
    const { address, family } = readAddress(value, "address", wanted);
    const at = numberOf(address, family);
    return at !== undefined && this.#rules.some(({ first, last }) => first <= at && at <= last);
  }

  get rules(): string[] {
    return this.#rules.map(({ text }) => text);
  }

  toJSON(): string[] {
    return this.rules;
  }

  fromJSON(data: unknown): void {
    const rules: unknown = typeof data === "string" ? JSON.parse(data) : data;
    if (!Array.isArray(rules)) throw invalidArgType("data", "Array", rules);
    for (const rule of rules) {
      validateString(rule, "data");
      const [, kind, family, first, second] = /^(\w+): (IPv[46]) ([^/-]+)(?:[/-](.+))?$/.exec(rule) ?? [];
      if (kind === "Address") this.addAddress(first, family);
      else if (kind === "Range") this.addRange(first, second, family);
      else if (kind === "Subnet") this.addSubnet(first, Number(second), family);
    }
  }

  [INSPECT](depth: number, options: object): string {
    return depth < 0 ? "[BlockList]" : `BlockList {\n  rules: ${inspect(this.rules, options)}\n}`;
  }
}
