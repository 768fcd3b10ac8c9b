// `pipeTo`. As in workerd, the next chunk is read only when the last has been written.
import { parameterError, raise, toDictionary } from "../../core/conversions.ts";
import { flags } from "../../core/flags.ts";
import { currentFrame, runInFrame } from "../../core/frame.ts";
import { abortableOf } from "../abortable.ts";
import { defer } from "../timers.ts";
import { isByteChunk, LOCKED_TO_WRITER, NativeSink, type Sink, WriteLock } from "./sink.ts";
import { LOCKED_TO_READER, ReadLock, type ReadResult, type Source } from "./source.ts";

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
  let reading = false;
  let stopped = false;
  source.disturbed = true;

  function unlock(): void {
    writer.release();
    reader.release();
  }

  /** Runs `cleanUp` after any write under way, then unlocks both streams and settles the pipe. */
  function stop(cleanUp: () => unknown, failure?: { error: unknown }): void {
    if (stopped) return;
    stopped = true;
    unsubscribe?.();
    const finish = (failed: typeof failure): void => {
      unlock();
      if (failed) outcome.reject(failed.error);
      else outcome.resolve();
    };
    const run = async (): Promise<unknown> => {
      const cleaned = cleanUp();
      if (failure || reading) unlock();
      return cleaned;
    };
    (lastWrite === undefined ? run() : lastWrite.then(run, run)).then(
      () => finish(failure),
      (error: unknown) => finish({ error }),
    );
  }

  const abortSink = (error: unknown): unknown => preventAbort || sink.abort(error);
  const cancelSource = (error: unknown): unknown =>
    preventCancel || source.state !== "readable" || source.cancel(error);

  function stopBoth(error: unknown): void {
    // A write to the runtime can be interrupted, and may never finish otherwise.
    if (isNative) lastWrite = undefined;
    stop(() => Promise.all([cancelSource(error), abortSink(error)]), { error });
  }

  function stopForSink(error: unknown): void {
    // Before this flag, the cancel ends the read under way, which workerd takes for the source's normal end.
    const looksComplete = reading && !flags.pipe_to_backward_propagation;
    stop(() => cancelSource(error), looksComplete ? undefined : { error });
  }

  function stopIfEnded(): void {
    if (signal?.aborted) {
      stopBoth(signal.reason);
    } else if (source.state === "errored") {
      stop(() => abortSink(source.error), source);
    } else if (sink.state === "errored" || sink.state === "erroring") {
      stopForSink(sink.error);
    } else if (source.state === "closed" && !reading) {
      stop(() => preventClose || (sink.closing && sink.state !== "errored") || sink.close());
    } else if (sink.state === "closed") {
      stopForSink(new TypeError("This destination writable stream is closed."));
    }
  }

  function write({ value, done }: ReadResult): void {
    reading = false;
    if (done || stopped || signal?.aborted) return stopIfEnded();
    if (isNative && !isByteChunk(value))
      return stopBoth(new TypeError("This WritableStream only supports writing byte types."));
    lastWrite = sink.write(value);
    lastWrite.then(readNext, (error: unknown) => stop(() => cancelSource(error), { error }));
  }

  function readNext(): void {
    lastWrite = undefined;
    stopIfEnded();
    if (stopped) return;
    reading = true;
    if (!sink.closing) reader.read(undefined, undefined, isNative).then(write, stopIfEnded);
  }

  // Either stream may be shared with another request, but the pipe runs for the one that began it.
  const frame = currentFrame();
  const checkSoon = (): void => runInFrame(frame, () => defer(stopIfEnded));
  const unsubscribe = signal?.subscribe(checkSoon);
  reader.onSettled = checkSoon;
  writer.onSettled = () => runInFrame(frame, stopIfEnded);
  readNext();
  return outcome.promise;
}
