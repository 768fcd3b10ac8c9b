// Key agreement modulo a prime.
import { Buffer } from "../buffer/buffer.ts";
import { validateString } from "../validators.ts";
import { constants } from "./constants.ts";
import {
  bytesArgument,
  failingAs,
  type Output,
  output,
  toBigEndian,
  toBigInt,
  VIEW_TYPES,
  validateInt32,
} from "./conventions.ts";
import { ops } from "./ops.ts";

const MAX_NUMBER_BITS = 10000;
const STANDARD_GENERATOR = 2;
const NUMBER_TYPES = ["number", "string", "ArrayBuffer", ...VIEW_TYPES];
const INIT = "DiffieHellman init failed";

/** Numbers are big-endian, with no leading zeros. */
interface Numbers {
  readonly prime: Uint8Array;
  readonly generator: Uint8Array;
  publicKey?: Uint8Array;
  privateKey?: Uint8Array;
}

let numbersOf: (party: Party) => Numbers;

function present(key: Uint8Array | undefined, complaint: string): Uint8Array {
  if (key === undefined) throw new Error(complaint);
  return key;
}

/** `complaint` goes before "too small" or "too large". */
function checkPublicKey(key: Uint8Array, prime: Uint8Array, complaint: string): Uint8Array {
  const value = toBigInt(key);
  if (value <= 1n) throw new RangeError(`${complaint} too small`);
  if (value >= toBigInt(prime) - 1n) throw new RangeError(`${complaint} too large`);
  return toBigEndian(value);
}

/** workerd's verdict on a generator, which AWS-LC does not give. */
function generatorFlaw(prime: bigint, generator: bigint): number {
  if (generator !== 2n && generator !== 5n) return constants.DH_UNABLE_TO_CHECK_GENERATOR;
  const suits = generator === 2n ? prime % 24n === 11n : [3n, 7n].includes(prime % 10n);
  return suits ? 0 : constants.DH_NOT_SUITABLE_GENERATOR;
}

class Party {
  readonly #numbers: Numbers;
  #flaws: number | undefined;

  static {
    numbersOf = (party) => party.#numbers;
  }

  constructor(numbers: Numbers) {
    this.#numbers = numbers;
  }

  /** Tests the prime, which takes long for a large one, so not before it is asked for. */
  get verifyError(): number {
    const { prime, generator } = this.#numbers;
    this.#flaws ??= failingAs(INIT, () => ops.op_dh_flaws(prime, generator));
    return this.#flaws | generatorFlaw(toBigInt(prime), toBigInt(generator));
  }

  generateKeys(encoding?: unknown): Output {
    const numbers = this.#numbers;
    [numbers.publicKey, numbers.privateKey] = failingAs("Error while generating DiffieHellman keys", () =>
      ops.op_dh_generate_keys(numbers.prime, numbers.generator, numbers.privateKey),
    );
    return this.getPublicKey(encoding);
  }

  computeSecret(peerKey: unknown, inputEncoding?: unknown, outputEncoding?: unknown): Output {
    const failed = "DiffieHellman computeSecret() failed";
    const { prime, generator, privateKey } = this.#numbers;
    const given = bytesArgument(peerKey, "key", inputEncoding);
    if (given.length === 0) throw new Error(`${failed}: invalid key`);
    const peer = checkPublicKey(given, prime, `${failed}: Supplied key is`);
    const complaint = `${failed}: error computing shared secret`;
    const secret = failingAs(complaint, () => ops.op_dh_agree(prime, generator, present(privateKey, complaint), peer));
    return output(secret, outputEncoding);
  }

  getPrime(encoding?: unknown): Output {
    return output(this.#numbers.prime, encoding);
  }

  getGenerator(encoding?: unknown): Output {
    return output(this.#numbers.generator, encoding);
  }

  getPublicKey(encoding?: unknown): Output {
    return output(present(this.#numbers.publicKey, "No public key"), encoding);
  }

  getPrivateKey(encoding?: unknown): Output {
    return output(present(this.#numbers.privateKey, "No private key"), encoding);
  }
}

function generateGroup(bits: number, generator: number | Uint8Array): Numbers {
  if (typeof generator !== "number") throw new Error(`${INIT}: invalid parameters`);
  if (bits > MAX_NUMBER_BITS) throw new RangeError(`${INIT}: requested prime size too large`);
  const complaint = `${INIT}: could not generate parameters`;
  const prime = failingAs(complaint, () => ops.op_dh_generate_prime(Math.max(bits, 0), generator));
  return checkGroup(new Uint8Array(prime), generator);
}

function checkNumber(bytes: Uint8Array, name: string, least: bigint): bigint {
  if (bytes.length * 8 > MAX_NUMBER_BITS) throw new RangeError(`${INIT}: ${name} is too large`);
  if (bytes.length === 0 || toBigInt(bytes) < least) throw new Error(`${INIT}: invalid ${name}`);
  return toBigInt(bytes);
}

function checkGroup(primeBytes: Uint8Array, given: number | Uint8Array): Numbers {
  const prime = checkNumber(primeBytes, "key", 0n);
  if (typeof given === "number" && given < 2) throw new RangeError(`${INIT}: generator too small`);
  const generator = typeof given === "number" ? given : checkNumber(given, "generator", 2n);
  if (prime % 2n === 0n || generator >= prime) throw new Error(`${INIT}: Invalid DH prime generated`);
  return { prime: toBigEndian(prime), generator: toBigEndian(generator) };
}

function numberArgument(value: unknown, name: string, encoding: unknown): number | Uint8Array {
  if (typeof value !== "number") return bytesArgument(value, name, encoding, NUMBER_TYPES);
  validateInt32(value, name);
  return value;
}

export class DiffieHellman extends Party {
  /** After the prime or its size come its encoding, which may be left out, the generator, and its encoding. */
  constructor(sizeOrKey: unknown, ...rest: unknown[]) {
    const hasEncoding = !rest[0] || rest[0] === "buffer" || Buffer.isEncoding(rest[0] as string);
    const [primeEncoding, given, generatorEncoding] = hasEncoding ? rest : [undefined, ...rest];
    const prime = numberArgument(sizeOrKey, "sizeOrKey", primeEncoding);
    const generator = numberArgument(given || STANDARD_GENERATOR, "generator", generatorEncoding);
    super(typeof prime === "number" ? generateGroup(prime, generator) : checkGroup(prime, generator));
  }

  setPublicKey(key: unknown, encoding?: unknown): this {
    const numbers = numbersOf(this);
    const complaint = "DiffieHellman setPublicKey() failed: key is";
    numbers.publicKey = checkPublicKey(bytesArgument(key, "key", encoding), numbers.prime, complaint);
    return this;
  }

  setPrivateKey(key: unknown, encoding?: unknown): this {
    numbersOf(this).privateKey = toBigEndian(toBigInt(bytesArgument(key, "key", encoding)));
    return this;
  }
}

export class DiffieHellmanGroup extends Party {
  constructor(name: unknown) {
    validateString(name, "name");
    const prime = failingAs(
      "Failed to init DiffieHellmanGroup: invalid group. Only groups {modp14, modp15, modp16, modp17, modp18} are " +
        "supported.",
      () => ops.op_dh_group_prime(name.toLowerCase()),
    );
    super({ prime: new Uint8Array(prime), generator: toBigEndian(STANDARD_GENERATOR) });
  }
}
