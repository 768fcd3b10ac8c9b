// `pipeTo`. As in workerd, the next chunk is read only when the last has been written.
import { parameterError, raise, toDictionary } from "../../core/conversions.ts";
import { abortableOf } from "../abortable.ts";
import { defer } from "../timers.ts";
import { ignore } from "./promises.ts";
import { isByteChunk, LOCKED_TO_WRITER, NativeSink, type Sink, WriteLock } from "./sink.ts";
import { LOCKED_TO_READER, ReadLock, type ReadRequest, type Source } from "./source.ts";

export interface PipeOptions {
  preventAbort?: boolean;
  preventCancel?: boolean;
  preventClose?: boolean;
  signal?: object;
}

/** Throws, rather than rejects, if the pipe cannot begin. */
export function pipe(source: Source, sink: Sink, options: PipeOptions | undefined, method: string): Promise<void> {
  const fields = toDictionary(options) ?? raise(parameterError("ReadableStream", method, 2, "PipeToOptions"));
  const { preventAbort, preventCancel, preventClose, signal: givenSignal } = fields;
  const signal = givenSignal === undefined ? undefined : abortableOf(givenSignal, "PipeToOptions");
  if (source.lock) throw new TypeError(LOCKED_TO_READER);
  if (sink.lock) throw new TypeError(LOCKED_TO_WRITER);
  source.assertUsable();

  const reader = new ReadLock(source);
  const writer = new WriteLock(sink);
  const outcome = Promise.withResolvers<void>();
  const isNative = sink instanceof NativeSink;
  let lastWrite: Promise<void> | undefined;
  let stopped = false;
  source.disturbed = true;

  /** Runs `cleanUp` after any write under way, then unlocks both streams and settles the pipe. */
  function stop(cleanUp: () => unknown, failure?: { error: unknown }): void {
    if (stopped) return;
    stopped = true;
    unsubscribe?.();
    const finish = (failed: typeof failure): void => {
      writer.release();
      reader.release();
      if (failed) outcome.reject(failed.error);
      else outcome.resolve();
    };
    const run = async (): Promise<unknown> => cleanUp();
    (lastWrite === undefined ? run() : lastWrite.then(run, run)).then(
      () => finish(failure),
      (error: unknown) => finish({ error }),
    );
  }

  const abortSink = (error: unknown): unknown => preventAbort || sink.abort(error);
  const cancelSource = (error: unknown): unknown => preventCancel || source.state !== "readable" || source.cancel(error);

  function stopBoth(error: unknown): void {
    // A write to the runtime can be interrupted, and may never finish otherwise.
    if (isNative) lastWrite = undefined;
    stop(() => Promise.all([cancelSource(error), abortSink(error)]), { error });
  }

  function stopIfEnded(): void {
    if (source.state === "errored") {
      stop(() => abortSink(source.error), source);
    } else if (sink.state === "errored" || sink.state === "erroring") {
      stop(() => cancelSource(sink.error), sink);
    } else if (source.state === "closed") {
      stop(() => preventClose || (sink.closing && sink.state !== "errored") || sink.close());
    } else if (sink.closing) {
      const error = new TypeError("This destination writable stream is closed.");
      stop(() => cancelSource(error), { error });
    }
  }

  const request: ReadRequest = {
    borrows: isNative,
    reject: ignore,
    resolve({ value, done }) {
      if (done || stopped) return;
      if (isNative && !isByteChunk(value)) {
        return stopBoth(new TypeError("This WritableStream only supports writing byte types."));
      }
      // Deferred, so that the sink's code never runs inside the source's `enqueue`.
      lastWrite = Promise.resolve().then(() => sink.write(value));
      lastWrite.then(readNext, (error: unknown) => stop(() => cancelSource(error), { error }));
    },
  };

  function readNext(): void {
    lastWrite = undefined;
    stopIfEnded();
    if (!stopped) source.read(request);
  }

  const unsubscribe = signal?.subscribe(stopBoth);
  reader.onSettled = writer.onSettled = () => defer(stopIfEnded);
  if (signal?.aborted) stopBoth(signal.reason);
  else readNext();
  return outcome.promise;
}
