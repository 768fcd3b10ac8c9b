// `node:crypto`.
import { flags } from "../../core/flags.ts";
import { CryptoKey } from "../../crypto/crypto-key.ts";
import { crypto } from "../../crypto/index.ts";
import { unimplemented } from "../errors.ts";
import { getCipherInfo, getCiphers } from "./cipher-names.ts";
import { Cipheriv, Decipheriv } from "./cipher.ts";
import { constants } from "./constants.ts";
import { callable } from "./conventions.ts";
import { createPrivateKey, createPublicKey, createSecretKey } from "./create-keys.ts";
import * as derivation from "./derivation.ts";
import { DiffieHellman, DiffieHellmanGroup } from "./diffie-hellman.ts";
import { getHashes } from "./digests.ts";
import { diffieHellman, ECDH } from "./ecdh.ts";
import * as generateKeys from "./generate-keys.ts";
import { Hash, hash, Hmac } from "./hash.ts";
import { getCurves } from "./key-kinds.ts";
import { KeyObject, PrivateKeyObject, PublicKeyObject, SecretKeyObject } from "./key-object.ts";
import * as primes from "./primes.ts";
import * as random from "./random.ts";
import * as rsaCipher from "./rsa-cipher.ts";
import { Sign, sign, Verify, verify } from "./signatures.ts";
import { X509Certificate } from "./x509.ts";

function factory<Values extends unknown[], Made>(type: new (...values: Values) => Made): (...values: Values) => Made {
  return (...values) => new type(...values);
}

const refused = unimplemented("", "setEngine setFips Certificate");
const removedInNode22 = Object.entries(unimplemented("", "createCipher createDecipher Cipher Decipher"));

export default {
  ...derivation,
  ...generateKeys,
  ...primes,
  ...random,
  ...rsaCipher,
  ...refused,
  ...Object.fromEntries(
    removedInNode22.map(([name, refusal]) => [name, flags.remove_nodejs_compat_eol_v22 ? undefined : refusal]),
  ),
  Certificate: Object.assign(
    refused.Certificate,
    unimplemented("Certificate", "exportChallenge exportPublicKey verifySpkac"),
  ),
  Cipheriv,
  constants,
  createCipheriv: factory(Cipheriv),
  createDecipheriv: factory(Decipheriv),
  createDiffieHellman: factory(DiffieHellman),
  createDiffieHellmanGroup: factory(DiffieHellmanGroup),
  createECDH: factory(ECDH),
  createHash: factory(Hash),
  createHmac: factory(Hmac),
  createPrivateKey,
  createPublicKey,
  createSecretKey,
  createSign: factory(Sign),
  createVerify: factory(Verify),
  CryptoKey,
  Decipheriv,
  diffieHellman,
  DiffieHellman: callable(DiffieHellman),
  DiffieHellmanGroup: callable(DiffieHellmanGroup),
  ECDH: callable(ECDH),
  // workerd always says that it is in FIPS mode.
  get fips(): boolean {
    return true;
  },
  set fips(_: boolean) {
    refused.setFips();
  },
  getCipherInfo,
  getCiphers,
  getCurves,
  getDiffieHellman: factory(DiffieHellmanGroup),
  getFips: (): boolean => true,
  getHashes,
  getRandomValues: crypto.getRandomValues.bind(crypto),
  hash,
  Hash: callable(Hash),
  Hmac: callable(Hmac),
  KeyObject,
  PrivateKeyObject,
  pseudoRandomBytes: random.randomBytes,
  PublicKeyObject,
  SecretKeyObject,
  // There is no secure heap.
  secureHeapUsed: (): object => ({ total: 0, used: 0, utilization: 0, min: 0 }),
  sign,
  Sign: callable(Sign),
  subtle: crypto.subtle,
  timingSafeEqual: crypto.subtle.timingSafeEqual.bind(crypto.subtle),
  verify,
  Verify: callable(Verify),
  webcrypto: crypto,
  X509Certificate,
};
