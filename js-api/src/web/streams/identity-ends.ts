// A pipe of bytes with no buffer: each write finishes when the reader has taken all of it.
import { currentContext } from "../../core/context.ts";
import { asThrownByRuntime, cancellationError } from "../runtime-error.ts";
import { NativeSource } from "./byte-source.ts";
import { NativeSink } from "./sink.ts";
import type { Ends } from "./transform.ts";

export function identityEnds(highWaterMarkBytes?: number, fixedLength?: number): Ends {
  currentContext();
  let waitingWrite: PromiseWithResolvers<void> | undefined;
  let broken: { error: unknown } | undefined;
  let remainingBytes = fixedLength ?? Infinity;

  const source: NativeSource = new NativeSource(
    {
      consumed: () => source.queuedBytes === 0 && waitingWrite?.resolve(),
      cancel(reason) {
        broken = { error: cancellationError(reason) };
        waitingWrite?.reject(broken.error);
      },
    },
    fixedLength,
  );
  const sink = new NativeSink(
    {
      write(bytes) {
        if (broken) throw broken.error;
        remainingBytes -= bytes.length;
        if (remainingBytes < 0) {
          // As in workerd, it is the reader that hears of this first.
          broken = { error: new TypeError("Attempt to write too many bytes through a FixedLengthStream.") };
          return source.fail(broken.error);
        }
        waitingWrite = Promise.withResolvers();
        source.push(bytes);
        return waitingWrite.promise;
      },
      close() {
        if (broken) throw broken.error;
        if (fixedLength === undefined || remainingBytes === 0) source.close();
        else source.fail(new TypeError("FixedLengthStream did not see all expected bytes before close()."));
      },
      interrupt(reason) {
        const cutsWrite = source.queuedBytes > 0;
        waitingWrite?.reject(reason);
        source.fail(cutsWrite ? new Error("Network connection lost.") : asThrownByRuntime(reason));
      },
    },
    highWaterMarkBytes,
  );
  return { source, sink };
}
