// Node's stream classes, from readable-stream, under the types that js-api needs of them.
import library from "readable-stream/lib/stream.js";
import type { EventEmitter } from "../events/emitter.ts";

export type Done = (error?: Error | null) => void;

interface Destroyable extends EventEmitter {
  readonly destroyed: boolean;
  readonly errored: Error | null;
  destroy(error?: unknown): this;
  _destroy(error: Error | null, done: Done): void;
}

export interface Readable extends Destroyable, AsyncIterable<unknown> {
  readonly readable: boolean;
  readonly readableEnded: boolean;
  readonly readableHighWaterMark: number;
  readonly readableLength: number;
  readonly readableObjectMode: boolean;
  _read(size: number): void;
  read(size?: number): unknown;
  push(chunk: unknown, encoding?: string): boolean;
  pause(): this;
  resume(): this;
  pipe<Target>(target: Target): Target;
}

export interface Writable extends Destroyable {
  readonly writable: boolean;
  readonly writableEnded: boolean;
  readonly writableFinished: boolean;
  readonly writableHighWaterMark: number;
  readonly writableLength: number;
  readonly writableNeedDrain: boolean;
  readonly writableObjectMode: boolean;
  _write(chunk: never, encoding: string, done: Done): void;
  _final(done: Done): void;
  write(chunk: unknown, encoding?: string | Done, done?: Done): boolean;
  end(chunk?: unknown, encoding?: string | Done, done?: Done): this;
}

export interface Duplex extends Readable, Writable {}
export interface Transform extends Duplex {}

type Class<Instance> = { new (options?: object): Instance; prototype: Instance };

export const Stream = library as unknown as Class<EventEmitter> & {
  Readable: Class<Readable> & { from(source: unknown, options?: object): Readable };
  Writable: Class<Writable>;
  Duplex: Class<Duplex>;
  Transform: Class<Transform>;
  PassThrough: Class<Transform>;
  finished(stream: unknown, options: object, done: Done): () => void;
  setDefaultHighWaterMark(objectMode: boolean, size: number): void;
  promises: object;
};

export const { Readable, Writable, Duplex, Transform, PassThrough, finished } = Stream;

// The bundler numbers names that clash.
for (const [value, type] of Object.entries({ Stream, Readable, Writable, Duplex, Transform, PassThrough })) {
  Object.defineProperty(type, "name", { value });
}

// Node 22's default; the package is of Node 18.
Stream.setDefaultHighWaterMark(false, 65_536);
