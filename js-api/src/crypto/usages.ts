// What a key may be used for, as a set of bits.
import { syntaxError } from "./errors.ts";

const NAMES = ["encrypt", "decrypt", "sign", "verify", "deriveKey", "deriveBits", "wrapKey", "unwrapKey"];

export const enum Usage {
  None = 0,
  Encrypt = 1,
  Decrypt = 2,
  Sign = 4,
  Verify = 8,
  DeriveKey = 16,
  DeriveBits = 32,
  WrapKey = 64,
  UnwrapKey = 128,
  Signing = Sign | Verify,
  Deriving = DeriveKey | DeriveBits,
  Wrapping = WrapKey | UnwrapKey,
  Ciphering = Encrypt | Decrypt | Wrapping,
  Public = Encrypt | Verify | WrapKey,
  Private = Decrypt | Sign | UnwrapKey | Deriving,
}

export function usageNames(usages: Usage): string[] {
  return NAMES.filter((_, bit) => usages & (1 << bit));
}

export function checkUsages(
  action: "generate" | "import secret" | "import public" | "import private",
  algorithm: string,
  requested: readonly string[],
  allowed: Usage,
): Usage {
  let usages = Usage.None;
  for (const name of requested) {
    const bit = NAMES.indexOf(name);
    if (bit < 0 || !(allowed & (1 << bit))) {
      throw syntaxError(`Attempt to ${action} ${algorithm} key with invalid usage "${name}".`);
    }
    usages |= 1 << bit;
  }
  return usages;
}
