// Key agreement, for ECDH and X25519.
import type { Params } from "../arguments.ts";
import { leadingBits } from "../bits.ts";
import type { AsymmetricKey } from "../crypto-key.ts";
import { invalidAccess, missingField, operationError, orThrow } from "../errors.ts";
import { type NativeKey, ops } from "../ops.ts";

export function agree(key: AsymmetricKey, params: Params, wantedBits: number | undefined): ArrayBuffer {
  if (key.type !== "private") {
    throw invalidAccess(`The deriveBits operation is only valid for a private key, not "${key.type}".`);
  }
  const peer = params.public ?? missingField("public", "derivedKeyParams");
  if (peer.type !== "public") throw invalidAccess(`The provided key has type "${peer.type}", not "public"`);
  const [name, peerName] = [key.algorithm.name, peer.algorithm.name];
  const [curve, peerCurve] = [key.details?.namedCurve, peer.details?.namedCurve];
  if (name !== peerName) {
    const alike = peer.hash === undefined && (curve === undefined) === (peerCurve === undefined);
    throw invalidAccess(
      alike
        ? `Private key for derivation is using "${name}" while public key is using "${peerName}".`
        : `Base ${name} private key cannot be used to derive a key from a peer ${peerName} public key`,
    );
  }
  if (curve !== peerCurve) {
    throw invalidAccess(
      `Private key for derivation is using curve "${curve}" while public key is using "${peerCurve}".`,
    );
  }
  const secret = orThrow(
    () => ops.op_key_agree(key.material, peer.material as NativeKey),
    () => operationError(curve ? "Failed to generate shared ECDH secret." : "Failed to derive EDDH key."),
  );
  const bits = secret.byteLength * 8;
  if (wantedBits === undefined || wantedBits === bits) return secret;
  if (wantedBits < bits) return leadingBits(new Uint8Array(secret), wantedBits).buffer;
  throw operationError(`Derived key length (${wantedBits} bits) is too long (should be at most ${bits} bits).`);
}
