// `tls.checkServerIdentity`, for code that brings a certificate of its own. Connections are checked by rustls.
import { nodeError } from "../errors.ts";
import { canonicalIPv6, isIP } from "./addresses.ts";

interface Certificate {
  subject?: { CN?: string | string[] };
  subjectaltname?: string;
}

function labelsOf(name: string): string[] {
  return name
    .replace(/\.$/, "")
    .replace(/[A-Z]/g, (letter) => letter.toLowerCase())
    .split(".");
}

/** RFC 6125: one wildcard, in the first label, with two labels or more after it. */
function covers(pattern: string, host: string): boolean {
  const [[first, ...rest], [label, ...domain]] = [labelsOf(pattern), labelsOf(host)];
  if ([first, ...rest].some((part) => !/^[!-~]+$/.test(part)) || rest.join(".") !== domain.join(".")) return false;
  const [prefix, suffix, ...more] = first.split("*");
  if (suffix === undefined || first.includes("xn--")) return first === label;
  const fits = label.length >= prefix.length + suffix.length && label.startsWith(prefix) && label.endsWith(suffix);
  return fits && more.length === 0 && rest.length >= 2;
}

/** A value in JSON's quotes may hold commas. */
function altNames(list: string, kind: string): string[] {
  return (list.match(/(?:"(?:[^"\\]|\\.)*"|[^,])+/g) ?? [])
    .map((entry) => entry.trimStart())
    .filter((entry) => entry.startsWith(kind))
    .map((entry) => entry.slice(kind.length))
    .map((value) => (value.startsWith('"') ? (JSON.parse(value) as string) : value));
}

function findMismatch(host: string, { subject, subjectaltname: list }: Certificate): string | undefined {
  if (isIP(host) !== 0) {
    const canonical = (address: string): string => canonicalIPv6(address) ?? address;
    const addresses = altNames(list ?? "", "IP Address:").map(canonical);
    return addresses.includes(canonical(host))
      ? undefined
      : `IP: ${host} is not in the cert's list: ${addresses.join(", ")}`;
  }
  const names = altNames(list ?? "", "DNS:");
  const patterns = names.length > 0 ? names : [subject?.CN || []].flat();
  if (patterns.some((pattern) => covers(pattern, host))) return undefined;
  if (names.length > 0) return `Host: ${host}. is not in the cert's altnames: ${list}`;
  return subject?.CN ? `Host: ${host}. is not cert's CN: ${subject.CN}` : "Cert does not contain a DNS name";
}

export function checkServerIdentity(hostname: unknown, cert: Certificate): Error | undefined {
  const host = `${hostname}`.replace(/\.$/, "");
  const reason = findMismatch(host, cert);
  if (reason === undefined) return undefined;
  return Object.assign(nodeError("ERR_TLS_CERT_ALTNAME_INVALID", reason), { reason, host, cert });
}
