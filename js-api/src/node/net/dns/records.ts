// DNS queries. As in workerd they go to Cloudflare's public resolver, over HTTPS.
import { encodeUtf8, decodeUtf8 } from "../../../web/encoding.ts";
import { Buffer } from "../../buffer/buffer.ts";
import { nodeError } from "../../errors.ts";

const RESOLVER_URL = "https://cloudflare-dns.com/dns-query";
const STATUS_ERRORS = ["ENOTFOUND", "EFORMERR", "ESERVFAIL", "ENOTFOUND", "ENOTIMP", "EREFUSED"];

interface Answer {
  type: number;
  TTL: number;
  data: string;
}

/** The words of a record in zone-file form, with quotes and escapes undone. */
function wordsOf(data: string): string[] {
  const unescape = (text: string): string => {
    const bytes = Buffer.from(encodeUtf8(text)).toString("latin1");
    const plain = bytes.replace(/\\(\d{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(+code) : code,
    );
    return decodeUtf8(Buffer.from(plain, "latin1"), true);
  };
  return [...data.matchAll(/"((?:[^"\\]|\\.)*)"|\S+/g)].map(([word, quoted]) => unescape(quoted ?? word));
}

function nameOf(word: string): string {
  return word.replace(/\.$/, "");
}

/** Reads a record whose fields are listed in order, each as a number (#), a name (@) or text ($). */
function fields(layout: string): (data: string) => object {
  const read = (kind: string, word: string): unknown =>
    kind === "#" ? Number(word) : kind === "@" ? nameOf(word) : word;
  return (data) => {
    const words = wordsOf(data);
    return Object.fromEntries(layout.split(" ").map((field, index) => [field.slice(1), read(field[0], words[index])]));
  };
}

/** The resolver gives some types as `\# <length> <hex bytes>`. `layout` counts leading bytes (1, 2) and texts (0). */
function fromWire(data: string, layout: readonly number[], restIsName: boolean): string {
  if (!data.startsWith("\\#")) return data;
  let bytes = Buffer.from(data.split(" ").slice(2).join(""), "hex");
  const take = (length: number): Buffer => {
    const taken = bytes.subarray(0, length);
    bytes = bytes.subarray(length);
    return taken;
  };
  const counted = (): string => take(take(1)[0]).toString();
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&")}"`;
  const words = layout.map((size) =>
    size === 0 ? quoted(counted()) : take(size).reduce((sum, byte) => sum * 256 + byte, 0),
  );
  if (!restIsName) return [...words, quoted(bytes.toString())].join(" ");
  const labels: string[] = [];
  while (bytes[0] > 0) labels.push(counted());
  return [...words, `${labels.join(".")}.`].join(" ");
}

const naptr = fields("#order #preference $flags $service $regexp @replacement");

function caa(data: string): object {
  const [critical, tag, value] = wordsOf(fromWire(data, [1, 0], false));
  return { critical: Number(critical), [tag]: value };
}

/** Each type's number, and how Node shows one of its records. */
export const RECORD_TYPES = {
  A: [1, String],
  AAAA: [28, String],
  CAA: [257, caa],
  CNAME: [5, nameOf],
  MX: [15, fields("#priority @exchange")],
  NAPTR: [35, (data: string) => naptr(fromWire(data, [2, 2, 0, 0, 0], true))],
  NS: [2, nameOf],
  PTR: [12, nameOf],
  SOA: [6, fields("@nsname @hostmaster #serial #refresh #retry #expire #minttl")],
  SRV: [33, fields("#priority #weight #port @name")],
  TXT: [16, (data: string) => (data.startsWith('"') ? wordsOf(data) : [data])],
} as const satisfies Record<string, readonly [number, (data: string) => unknown]>;

export type RecordType = keyof typeof RECORD_TYPES;

export function titleOf(type: RecordType): string {
  return type[0] + type.slice(1).toLowerCase();
}

/** At least one record, without the aliases that led to them. */
export async function query(hostname: string, type: RecordType): Promise<Answer[]> {
  const syscall = `query${titleOf(type)}`;
  const fail = (code: string): never => {
    throw Object.assign(nodeError(code, `${syscall} ${code} ${hostname}`), { errno: undefined, hostname, syscall });
  };
  // The Worker's own `fetch`, so that it can send queries elsewhere.
  const { fetch } = globalThis as unknown as typeof import("../../../http/fetcher.ts");
  const url = `${RESOLVER_URL}?name=${encodeURIComponent(hostname)}&type=${type}`;
  const response = await fetch(url, { headers: { accept: "application/dns-json" } }).catch(() => fail("EBADQUERY"));
  if (!response.ok) fail("EBADRESP");
  const reply = (await response.json().catch(() => fail("EBADRESP"))) as { Status: number; Answer?: Answer[] };
  const answers = (reply.Answer ?? []).filter((answer) => answer.type === RECORD_TYPES[type][0]);
  return answers.length > 0 ? answers : fail(STATUS_ERRORS[reply.Status] ?? "EBADRESP");
}
