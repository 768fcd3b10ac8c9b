// `IdentityTransformStream` and `FixedLengthStream`.
import { constructorParameterError, defineInterface, INTERNAL } from "../../core/conversions.ts";
import { identityEnds } from "./identity-ends.ts";
import { type QueuingStrategy, toCount, toOptionalCount } from "./strategies.ts";
import { TransformStream } from "./transform.ts";

export class IdentityTransformStream extends TransformStream {
  constructor(strategy?: QueuingStrategy, key?: unknown, fixedLength?: number) {
    const length = key === INTERNAL ? fixedLength : undefined;
    const highWaterMark = toOptionalCount(strategy?.highWaterMark);
    super(INTERNAL, identityEnds(highWaterMark && Math.min(highWaterMark, length ?? Infinity), length));
  }
}
defineInterface(IdentityTransformStream, "IdentityTransformStream");

export class FixedLengthStream extends IdentityTransformStream {
  constructor(expectedLength: number | bigint, strategy?: QueuingStrategy) {
    if (arguments.length === 0) throw constructorParameterError("FixedLengthStream", 1, "bigint");
    const length = toCount(expectedLength);
    if (!Number.isSafeInteger(length)) {
      throw new TypeError("FixedLengthStream requires an integer expected length less than 2^53.");
    }
    super(strategy, INTERNAL, length);
  }
}
defineInterface(FixedLengthStream, "FixedLengthStream");
