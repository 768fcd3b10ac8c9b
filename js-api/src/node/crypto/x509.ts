// `X509Certificate`.
import { Buffer } from "../buffer/buffer.ts";
import { orThrow } from "../../crypto/errors.ts";
import type { NativeKey } from "../../crypto/ops.ts";
import { invalidArgType, invalidArgValue } from "../errors.ts";
import { validateBoolean, validateObject, validateString } from "../validators.ts";
import { failingAs, type Options, output, textOrViewArgument } from "./conventions.ts";
import { keyDetails, keyType, publicPoint, supportedKey } from "./key-kinds.ts";
import { type KeyObject, nativeKeyOf, PrivateKeyObject, PublicKeyObject, toKeyObject } from "./key-object.ts";
import { type NativeCertificate, ops } from "./ops.ts";

/** OpenSSL's `X509_CHECK_FLAG_*` for each option, and the value that sets it. AWS-LC has no use for two of them. */
const WILDCARD_FLAGS = [
  ["multiLabelWildcards", true, 0],
  ["partialWildcards", false, 0],
  ["singleLabelSubdomains", true, 0x10],
  ["wildcards", false, 0x2],
] as const;
const SUBJECT_FLAGS = new Map([
  ["default", 0],
  ["always", 0x1],
  ["never", 0x20],
]);

function toFlags(options: unknown): number {
  if (options === undefined || options === null) return 0;
  validateObject(options, "options");
  const { subject = "default" } = options as Options;
  validateString(subject, "options.subject");
  let flags = SUBJECT_FLAGS.get(subject);
  if (flags === undefined) throw new Error("Invalid subject option");
  for (const [name, setting, flag] of WILDCARD_FLAGS) {
    const { [name]: value = !setting } = options as Options;
    validateBoolean(value, `options.${name}`);
    if (value === setting) flags |= flag;
  }
  return flags;
}

/** Splits `kind:name`, and quotes a name that could pass for more than one. */
function toEntry(printed: Uint8Array): [kind: string, name: string] {
  const [, kind, name] = /^([^:]*):?(.*)$/s.exec(output(printed, "latin1") as string)!;
  // AWS-LC ends an IPv6 address with a line break.
  if (kind.endsWith("IP Address")) return [kind, name.trimEnd()];
  if (!/[^ -~]|["'\\,]/.test(name)) return [kind, name];
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return [kind, `"${name.replace(/["\\]/g, "\\$&").replace(/[^ -~]|,/g, escape)}"`];
}

function grouped(pairs: readonly (readonly string[])[]): [string, string[]][] {
  return [...Map.groupBy(pairs, ([name]) => name)].map(([name, group]) => [name, group.map(([, value]) => value)]);
}

/** From a name's lines, whose values are escaped as in RFC 2253. */
function nameParts(lines = ""): object {
  const pairs = [...lines.matchAll(/([^=\s]+)=((?:\\.|[^\\\n+])*?)(?:$| \+ )/gm)].map(([, name, value]) => [
    name,
    value.replace(/\\([0-9A-F]{2})|\\(.)/g, (_, code, plain) => plain ?? String.fromCharCode(parseInt(code, 16))),
  ]);
  return Object.fromEntries(grouped(pairs).map(([name, values]) => [name, values.length > 1 ? values : values[0]]));
}

function legacyKeyFields(key: NativeKey): object {
  const { modulusLength, publicExponent, namedCurve } = keyDetails(key);
  const kind = ops.op_key_kind(key);
  const rsa = keyType(key) === "rsa";
  return {
    modulus: rsa ? ops.op_key_parts(key, false)[0].toHex().toUpperCase() : undefined,
    bits: namedCurve ? Number(kind.slice("P-".length)) : modulusLength,
    exponent: rsa ? `0x${publicExponent!.toString(16).toUpperCase()}` : undefined,
    pubkey: rsa ? output(ops.op_key_to_der(key, false)) : namedCurve && output(publicPoint(key, false)),
    asn1Curve: namedCurve,
    nistCurve: namedCurve && kind,
  };
}

export class X509Certificate {
  readonly #certificate: NativeCertificate;
  #publicKey: KeyObject | undefined;

  constructor(source: unknown) {
    const bytes = textOrViewArgument(source, "buffer");
    this.#certificate = orThrow(
      () => ops.op_certificate_decode(bytes),
      () => invalidArgValue("buffer", Buffer.from(bytes), "is not a valid certificate"),
    );
  }

  #field(name: string): Buffer {
    return Buffer.from(ops.op_certificate_field(this.#certificate, name));
  }

  #entries(extension: string): [string, string][] {
    return ops.op_certificate_extension(this.#certificate, extension).map(toEntry);
  }

  #fingerprint(digest: string): string {
    const digits = new Uint8Array(ops.op_hash(digest, this.raw)).toHex();
    return digits.toUpperCase().replace(/..(?!$)/g, "$&:");
  }

  #match(kind: string, name: string, options: unknown): string | undefined {
    const flags = toFlags(options);
    const match = (): string | null => ops.op_certificate_match(this.#certificate, kind, name, flags);
    return failingAs(kind === "ip" ? "Invalid IP" : "Invalid name", match) ?? undefined;
  }

  get subject(): string | undefined {
    return this.#field("subject").toString() || undefined;
  }

  get subjectAltName(): string | undefined {
    return (
      this.#entries("subjectAltName")
        .map((entry) => entry.join(":"))
        .join(", ") || undefined
    );
  }

  get issuer(): string | undefined {
    return this.#field("issuer").toString() || undefined;
  }

  /** Only a certificate from a TLS connection has one. */
  get issuerCertificate(): undefined {
    return undefined;
  }

  get infoAccess(): string | undefined {
    return (
      this.#entries("infoAccess")
        .map((entry) => `${entry.join(":")}\n`)
        .join("") || undefined
    );
  }

  get validFrom(): string {
    return this.#field("notBefore").toString();
  }

  get validTo(): string {
    return this.#field("notAfter").toString();
  }

  get fingerprint(): string {
    return this.#fingerprint("sha1");
  }

  get fingerprint256(): string {
    return this.#fingerprint("sha256");
  }

  get fingerprint512(): string {
    return this.#fingerprint("sha512");
  }

  get keyUsage(): string[] | undefined {
    const usages = this.#entries("extendedKeyUsage").map(([identifier]) => identifier);
    return usages.length > 0 ? usages : undefined;
  }

  get serialNumber(): string {
    return this.#field("serial").toHex().toUpperCase() || "0";
  }

  get raw(): Buffer {
    return this.#field("der");
  }

  get publicKey(): KeyObject {
    this.#publicKey ??= toKeyObject({
      type: "public",
      material: supportedKey(ops.op_certificate_key(this.#certificate)),
    });
    return this.#publicKey;
  }

  get ca(): boolean {
    return ops.op_certificate_is_authority(this.#certificate);
  }

  toString(): string {
    return this.#field("pem").toString();
  }

  toJSON(): string {
    return this.toString();
  }

  checkHost(name: unknown, options?: unknown): string | undefined {
    validateString(name, "name");
    return this.#match("host", name, options);
  }

  checkEmail(address: unknown, options?: unknown): string | undefined {
    validateString(address, "email");
    return this.#match("email", address, options);
  }

  checkIP(address: unknown, options?: unknown): string | undefined {
    validateString(address, "ip");
    return this.#match("ip", address, options);
  }

  checkIssued(issuer: unknown): boolean {
    if (!(issuer instanceof X509Certificate)) throw invalidArgType("otherCert", "X509Certificate", issuer);
    return ops.op_certificate_names_as_issuer(this.#certificate, issuer.#certificate);
  }

  checkPrivateKey(key: unknown): boolean {
    if (!(key instanceof PrivateKeyObject)) throw invalidArgType("pkey", "KeyObject", key);
    return this.publicKey.equals(toKeyObject({ type: "public", material: nativeKeyOf(key) }));
  }

  verify(key: unknown): boolean {
    if (!(key instanceof PublicKeyObject)) throw invalidArgType("pkey", "KeyObject", key);
    return ops.op_certificate_is_signed_by(this.#certificate, nativeKeyOf(key));
  }

  toLegacyObject(): object {
    const access = this.#entries("infoAccess").map(([kind, name]) => [kind, name[0] === '"' ? JSON.parse(name) : name]);
    return {
      subject: nameParts(this.subject),
      subjectAltName: this.subjectAltName ?? "",
      infoAccess: Object.fromEntries(grouped(access)),
      issuer: nameParts(this.issuer),
      ca: this.ca,
      ...legacyKeyFields(ops.op_certificate_key(this.#certificate)),
      valid_from: this.validFrom,
      valid_to: this.validTo,
      fingerprint: this.fingerprint,
      fingerprint256: this.fingerprint256,
      fingerprint512: this.fingerprint512,
      serialNumber: this.serialNumber,
      ext_key_usage: this.keyUsage,
      raw: this.raw,
    };
  }
}
