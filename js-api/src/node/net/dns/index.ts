// `node:dns` and `node:dns/promises`: one set of functions, given once with promises and once with callbacks.
import * as constants from "unenv/node/internal/dns/constants";
import { invalidArgType, invalidArgValue, unimplemented } from "../../errors.ts";
import { nextTick } from "../../process/for-packages.ts";
import { type Callback, validateBoolean, validateFunction, validateOneOf, validateString } from "../../validators.ts";
import { canonicalIPv6, invalidAddress, isIP, isIPv4 } from "../addresses.ts";
import type { Options } from "../socket.ts";
import { query, RECORD_TYPES, type RecordType, titleOf } from "./records.ts";

interface Address {
  address: string | null;
  family: number;
}

type Question = (...values: unknown[]) => Promise<unknown>;

const ORDERS = ["verbatim", "ipv4first", "ipv6first"];
const TYPES = Object.keys(RECORD_TYPES) as RecordType[];
let defaultOrder = "verbatim";

function resolveAs(type: RecordType, name: unknown, options?: unknown): Promise<unknown> {
  validateString(name, "name");
  const withTtl = (type === "A" || type === "AAAA") && !!(options as Options | undefined)?.ttl;
  return query(name, type).then((answers) => {
    const records = answers.map(({ data, TTL }) =>
      withTtl ? { address: data, ttl: TTL } : RECORD_TYPES[type][1](data),
    );
    return type === "SOA" ? records[0] : records;
  });
}

function resolve(name: unknown, type: unknown = "A"): Promise<unknown> {
  if (!TYPES.includes(type as RecordType)) throw invalidArgValue("rrtype", type);
  return resolveAs(type as RecordType, name);
}

function reverse(address: unknown): Promise<unknown> {
  validateString(address, "name");
  if (isIPv4(address)) return resolveAs("PTR", `${address.split(".").toReversed().join(".")}.in-addr.arpa`);
  const halves = canonicalIPv6(address)?.split("::");
  if (halves === undefined) throw invalidAddress(address);
  const [high, low = ""] = halves.map((half) =>
    half.replace(/([^:]+):?/g, (_, group: string) => group.padStart(4, "0")),
  );
  return resolveAs("PTR", `${[...(high + low.padStart(32 - high.length, "0"))].toReversed().join(".")}.ip6.arpa`);
}

async function addressesOf(hostname: string, families: readonly number[]): Promise<Address[]> {
  if (isIP(hostname) !== 0) return [{ address: hostname, family: isIP(hostname) }];
  const find = async (family: number): Promise<Address[]> =>
    (await query(hostname, family === 4 ? "A" : "AAAA")).map(({ data }) => ({ address: data, family }));
  const searches = families.map(find);
  const found = (await Promise.allSettled(searches)).flatMap((search) =>
    search.status === "fulfilled" ? search.value : [],
  );
  return found.length > 0 ? found : await searches[0];
}

function lookup(hostname: unknown, given: unknown = {}): Promise<Address | Address[]> {
  if (hostname) validateString(hostname, "hostname");
  if (typeof given !== "number" && typeof given !== "object")
    throw invalidArgType("options", ["integer", "object"], given);
  const options: Options = typeof given === "number" ? { family: given } : { ...given };
  const family = options.family === "IPv4" ? 4 : options.family === "IPv6" ? 6 : (options.family ?? 0);
  const order = options.order ?? defaultOrder;
  validateOneOf(family, typeof given === "number" ? "family" : "options.family", [0, 4, 6]);
  validateOneOf(order, "options.order", ORDERS);
  validateBoolean(options.all ?? false, "options.all");
  validateBoolean(options.verbatim ?? false, "options.verbatim");
  if (!hostname) return Promise.resolve(options.all ? [] : { address: null, family: family || 4 });
  const families = family === 0 ? (order === "ipv6first" ? [6, 4] : [4, 6]) : [family];
  return addressesOf(hostname as string, families).then((addresses) => (options.all ? addresses : addresses[0]));
}

function withCallback(ask: Question, spread = (answer: unknown): unknown[] => [answer]): Callback {
  return (...values) => {
    const callback = values.pop();
    validateFunction(callback, "callback");
    ask(...values).then(
      (answer) => nextTick(callback, null, ...spread(answer)),
      (error: unknown) => nextTick(callback, error),
    );
  };
}

const QUESTIONS: Record<string, Question> = { resolve, reverse };
for (const type of TYPES) {
  QUESTIONS[`resolve${type === "A" ? 4 : type === "AAAA" ? 6 : titleOf(type)}`] = (...values) =>
    resolveAs(type, values[0], values[1]);
}

const SERVERS = {
  ...unimplemented("", "resolveAny setServers"),
  getServers: (): string[] => ["1.1.1.1", "2606:4700:4700::1111", "1.0.0.1", "2606:4700:4700::1001"],
};

function moduleOf(questions: object, find: unknown): Record<string, unknown> {
  class Resolver {}
  Object.assign(Resolver.prototype, questions, SERVERS, unimplemented("", "cancel setLocalAddress"));
  return {
    ...constants,
    ...questions,
    ...SERVERS,
    ...unimplemented("", "lookupService"),
    Resolver,
    lookup: find,
    getDefaultResultOrder: (): string => defaultOrder,
    setDefaultResultOrder(order: unknown): void {
      validateOneOf(order, "dnsOrder", ORDERS);
      defaultOrder = order;
    },
  };
}

const lookupWithCallback = withCallback(lookup, (found) =>
  Array.isArray(found) ? [found] : Object.values(found as Address),
);
Reflect.set(lookupWithCallback, Symbol.for("nodejs.util.promisify.custom"), lookup);

export const promises = moduleOf(QUESTIONS, lookup);
export default {
  ...moduleOf(
    Object.fromEntries(Object.entries(QUESTIONS).map(([name, ask]) => [name, withCallback(ask)])),
    lookupWithCallback,
  ),
  promises,
};
