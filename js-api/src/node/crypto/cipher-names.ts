// The symmetric ciphers, and what `getCipherInfo` says of each.
import { invalidArgType } from "../errors.ts";
import { validateObject } from "../validators.ts";
import type { Options } from "./conventions.ts";

interface CipherInfo {
  readonly name: string;
  /** OpenSSL's number. */
  readonly nid: number;
  readonly blockSize: number;
  readonly ivLength: number;
  readonly keyLength: number;
  readonly mode: string;
}

export interface CipherKind {
  /** The name that ops take. */
  readonly id: string;
  readonly info: CipherInfo;
}

export const CHACHA = "chacha20-poly1305";
const CIPHERS = new Map<string, CipherKind>();

function define(id: string, mode: string, nid: number, blockSize: number, ivLength: number, keyLength: number): void {
  const name = mode === "gcm" ? `id-aes${keyLength * 8}-GCM` : id === CHACHA ? id : id.toUpperCase();
  CIPHERS.set(id, { id, info: { name, nid, blockSize, ivLength, keyLength, mode } });
}

for (const [mode, nids, blockSize, ivLength] of [
  ["cbc", [419, 423, 427], 16, 16],
  ["ctr", [904, 905, 906], 1, 16],
  ["ecb", [418, 422, 426], 16, 0],
  ["ofb", [420, 424, 428], 1, 16],
  ["gcm", [895, 898, 901], 1, 12],
] as const) {
  [128, 192, 256].forEach((bits, at) => define(`aes-${bits}-${mode}`, mode, nids[at], blockSize, ivLength, bits / 8));
}
define("des-cbc", "cbc", 31, 8, 8, 8);
define("des-ecb", "ecb", 29, 8, 0, 8);
define("des-ede", "ecb", 32, 8, 0, 16);
define("des-ede-cbc", "cbc", 43, 8, 8, 16);
define("des-ede3-cbc", "cbc", 44, 8, 8, 24);
define("rc2-cbc", "cbc", 37, 8, 8, 16);
define("rc4", "stream", 5, 1, 0, 16);
define(CHACHA, "stream", 950, 1, 12, 32);

export function findCipher(name: string): CipherKind | undefined {
  return CIPHERS.get(name.toLowerCase());
}

export function isAuthenticated({ id, info }: CipherKind): boolean {
  return info.mode === "gcm" || id === CHACHA;
}

export function takesIv({ info }: CipherKind, ivBytes: unknown): boolean {
  return info.mode === "gcm" ? (ivBytes as number) > 0 : ivBytes === info.ivLength;
}

export function getCiphers(): string[] {
  const ids = [...CIPHERS.keys()];
  return [...ids.filter((id) => id !== CHACHA).map((id) => id.toUpperCase()), ...ids];
}

export function getCipherInfo(nameOrId: unknown, options: unknown = {}): CipherInfo | undefined {
  if (typeof nameOrId !== "string" && typeof nameOrId !== "number") {
    throw invalidArgType("nameOrId", ["string", "number"], nameOrId);
  }
  validateObject(options, "options");
  const kind =
    typeof nameOrId === "string" ? findCipher(nameOrId) : CIPHERS.values().find(({ info }) => info.nid === nameOrId);
  if (kind === undefined) return undefined;
  const { ivLength = kind.info.ivLength, keyLength = kind.info.keyLength } = options as Options;
  const takesKey = kind.id.startsWith("rc") ? Number(keyLength) > 0 : keyLength === kind.info.keyLength;
  if (!takesKey || !takesIv(kind, ivLength)) return undefined;
  return { ...kind.info, ivLength: Number(ivLength), keyLength: Number(keyLength) };
}
