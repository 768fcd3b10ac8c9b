// Node streams to and from web streams, which readable-stream leaves out.
import { ReadableStream, WritableStream } from "../../web/streams/index.ts";
import { AbortError, invalidArgType, type CodedError } from "../errors.ts";
import { nextTick } from "../process/for-packages.ts";
import { validateObject } from "../validators.ts";
import { type Done, Duplex, finished, Readable, Writable } from "./classes.ts";

/** Calls `done` outside the promise, so that what it throws is reported as uncaught. */
function settle(promise: Promise<unknown>, done: Done, fallback?: Error | null): void {
  promise.then(
    () => nextTick(done, fallback),
    (error: Error) => nextTick(done, fallback ?? error),
  );
}

function failureOf(error: Error | null | undefined): Error | null | undefined {
  return (error as CodedError)?.code === "ERR_STREAM_PREMATURE_CLOSE"
    ? new AbortError(undefined, { cause: error })
    : error;
}

function readFrom(
  source: unknown,
  name: string,
): { read(this: Readable): void; stop(error: unknown): Promise<unknown> } {
  if (!(source instanceof ReadableStream)) throw invalidArgType(name, "ReadableStream", source);
  const reader = source.getReader();
  let ended = false;
  return {
    read() {
      reader.read().then(
        ({ done, value }) => {
          ended = done;
          this.push(done ? null : value);
        },
        (error: unknown) => {
          ended = true;
          this.destroy(error);
        },
      );
    },
    stop: async (error) => ended || reader.cancel(error),
  };
}

function writeTo(sink: unknown, name: string) {
  if (!(sink instanceof WritableStream)) throw invalidArgType(name, "WritableStream", sink);
  const writer = sink.getWriter();
  let ended = false;
  return {
    write: (chunk: unknown, _encoding: string, done: Done): void =>
      settle(
        writer.ready.then(() => writer.write(chunk)),
        done,
      ),
    final(done: Done): void {
      ended = true;
      settle(writer.close(), done);
    },
    stop: async (error: unknown): Promise<unknown> => ended || (error ? writer.abort(error) : writer.close()),
    watch<Target extends Writable>(stream: Target): Target {
      writer.closed.catch((error: unknown) => {
        ended = true;
        stream.destroy(error);
      });
      return stream;
    },
  };
}

export function readableFromWeb(source: unknown, options: object = {}): Readable {
  validateObject(options, "options");
  const { read, stop } = readFrom(source, "readableStream");
  return new Readable({ ...options, read, destroy: (error: Error, done: Done) => settle(stop(error), done, error) });
}

export function writableFromWeb(sink: unknown, options: object = {}): Writable {
  validateObject(options, "options");
  const { write, final, stop, watch } = writeTo(sink, "writableStream");
  const destroy = (error: Error, done: Done): void => settle(stop(error), done, error);
  return watch(new Writable({ ...options, write, final, destroy }));
}

export function duplexFromWeb(pair: { readable?: unknown; writable?: unknown } = {}, options: object = {}): Duplex {
  validateObject(pair, "pair");
  validateObject(options, "options");
  const source = readFrom(pair.readable, "pair.readable");
  const { write, final, stop, watch } = writeTo(pair.writable, "pair.writable");
  const destroy = (error: Error, done: Done): void =>
    settle(Promise.all([source.stop(error), stop(error)]), done, error);
  return watch(new Duplex({ allowHalfOpen: false, ...options, read: source.read, write, final, destroy }));
}

export function readableToWeb(stream: Readable, options: { strategy?: object } = {}): ReadableStream {
  if (typeof Reflect.get(Object(stream), "_readableState") !== "object") {
    throw invalidArgType("streamReadable", "stream.Readable", stream);
  }
  const { readableObjectMode: objectMode, readableHighWaterMark: highWaterMark } = stream;
  let cancelled = false;
  return new ReadableStream(
    {
      start(controller) {
        stream.pause();
        // Its error goes to the web stream.
        stream.on("error", () => {});
        finished(stream, { writable: false }, (error) => {
          if (error) controller.error(failureOf(error));
          else if (!cancelled) controller.close();
        });
        stream.on("data", (chunk: unknown) => {
          if (cancelled) return;
          controller.enqueue(!objectMode && chunk instanceof Uint8Array ? new Uint8Array(chunk) : chunk);
          if ((controller.desiredSize ?? 0) <= 0) stream.pause();
        });
      },
      pull: () => void stream.resume(),
      cancel(reason: unknown) {
        cancelled = true;
        stream.destroy(reason ?? new AbortError());
      },
    },
    options.strategy ?? { highWaterMark, size: (chunk: unknown) => (objectMode ? 1 : (chunk as Uint8Array).length) },
  );
}

export function writableToWeb(stream: Writable): WritableStream {
  if (typeof Reflect.get(Object(stream), "_writableState") !== "object") {
    throw invalidArgType("streamWritable", "stream.Writable", stream);
  }
  /** The write that waits for "drain", or the close that waits for "finish". */
  let waiting: PromiseWithResolvers<void> | undefined;
  let closing = false;
  const wait = (): Promise<void> => (waiting = Promise.withResolvers()).promise;
  return new WritableStream(
    {
      start(controller) {
        stream.on("error", () => {});
        stream.on("drain", () => closing || waiting?.resolve());
        finished(stream, { readable: false }, (error) => {
          if (!error && closing) return waiting?.resolve();
          const failure = failureOf(error) ?? new AbortError();
          waiting?.reject(failure);
          controller.error(failure);
        });
      },
      write: (chunk: unknown) => (stream.write(chunk) ? undefined : wait()),
      close() {
        closing = true;
        if (stream.writableEnded) return undefined;
        stream.end();
        return wait();
      },
      abort: (reason: unknown) => void stream.destroy(reason ?? new AbortError()),
    },
    { highWaterMark: stream.writableHighWaterMark },
  );
}

export function duplexToWeb(stream: Duplex): { readable: ReadableStream; writable: WritableStream } {
  if (!(stream instanceof Duplex)) throw invalidArgType("duplex", "stream.Duplex", stream);
  return { writable: writableToWeb(stream), readable: readableToWeb(stream) };
}
