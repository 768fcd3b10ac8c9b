// The encoding of a JSON Web Key's binary members.
import type { Bytes } from "../web/bytes.ts";
import { dataError } from "./errors.ts";

export function encodeMember(bytes: Uint8Array): string {
  return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
}

/** Takes either alphabet, with or without padding. `complaint` is for a member that is missing or malformed. */
export function decodeMember(text: string | undefined, complaint: string): Bytes {
  if (text === undefined) throw dataError(complaint);
  try {
    return Uint8Array.fromBase64(text.replaceAll("-", "+").replaceAll("_", "/"));
  } catch {
    throw dataError(complaint);
  }
}
