// WebCrypto: the global `crypto`.
import { assertInternal, defineInterface, illegalInvocation, INTERNAL, parameterError } from "../core/conversions.ts";
import { exposeGlobals } from "../core/globals.ts";
import { viewBytes } from "../web/bytes.ts";
import { DOMException } from "../web/dom-exception.ts";
import { CryptoKey } from "./crypto-key.ts";
import { DigestStream } from "./digest-stream.ts";
import { fillRandom, randomUuid } from "./random.ts";
import { SubtleCrypto } from "./subtle.ts";

const MAX_RANDOM_BYTES = 65536;
const OTHER_INTEGER_ARRAYS = [
  Uint32Array,
  Uint16Array,
  Int8Array,
  Int16Array,
  Int32Array,
  Uint8ClampedArray,
  BigInt64Array,
  BigUint64Array,
];

const subtle = new SubtleCrypto(INTERNAL);

class Crypto {
  constructor(permit: typeof INTERNAL) {
    assertInternal(permit);
  }

  get subtle(): SubtleCrypto {
    return subtle;
  }

  getRandomValues(view: unknown): ArrayBufferView {
    if (!ArrayBuffer.isView(view)) throw parameterError("Crypto", "getRandomValues", 1, "ArrayBufferView");
    if (!(view instanceof Uint8Array) && !OTHER_INTEGER_ARRAYS.some((type) => view instanceof type)) {
      throw new DOMException(
        "ArrayBufferView argument to getRandomValues() must be an integer-typed view.",
        "TypeMismatchError",
      );
    }
    if (view.byteLength > MAX_RANDOM_BYTES) {
      const message = `getRandomValues() only accepts buffers of size <= 64K but provided ${view.byteLength} bytes.`;
      throw new DOMException(message, "QuotaExceededError");
    }
    fillRandom(viewBytes(view));
    return view;
  }

  randomUUID(): string {
    return randomUuid();
  }
}

export const crypto = new Crypto(INTERNAL);

/** Makes the methods of a class with one instance refuse any other `this`, at once even if they are async. */
function requireReceiver(instance: object): void {
  const methods: Record<string, (...values: unknown[]) => unknown> = Object.getPrototypeOf(instance);
  for (const [name, { value: method }] of Object.entries(Object.getOwnPropertyDescriptors(methods))) {
    if (method === undefined || name === "constructor") continue;
    methods[name] = {
      [name](...values: unknown[]): unknown {
        if (this !== instance) throw illegalInvocation();
        return method.apply(this, values);
      },
    }[name];
  }
}

requireReceiver(crypto);
requireReceiver(subtle);
Object.defineProperty(Crypto.prototype, "DigestStream", { value: DigestStream, writable: true, configurable: true });
defineInterface(Crypto, "Crypto");

exposeGlobals({ Crypto, CryptoKey, SubtleCrypto, crypto });
