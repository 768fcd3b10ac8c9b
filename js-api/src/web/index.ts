// Installs the web platform's globals, and exports what other capabilities build on.
import { INTERNAL } from "../core/conversions.ts";
import { flags } from "../core/flags.ts";
import { exposeGlobals } from "../core/globals.ts";
import { onStartup } from "../core/startup.ts";
import { AbortController, AbortSignal } from "./abort.ts";
import { Blob, File } from "./blob.ts";
import { Date } from "./clock.ts";
import { console } from "./console.ts";
import { DOMException } from "./dom-exception.ts";
import { atob, btoa, TextDecoder, TextEncoder } from "./encoding.ts";
import { EventSource } from "./event-source.ts";
import { EventTarget, reportError } from "./event-target.ts";
import * as eventTypes from "./event-types.ts";
import { Event } from "./event.ts";
import { FormData } from "./form-data.ts";
import { ServiceWorkerGlobalScope, WorkerGlobalScope } from "./global-scope.ts";
import { MessageChannel, MessagePort } from "./message-channel.ts";
import { Cloudflare, Navigator } from "./navigator.ts";
import { immediateGlobals, timeoutGlobals } from "./node-timers.ts";
import * as performanceClasses from "./performance-entries.ts";
import { Performance, performance, trimPerformance } from "./performance.ts";
import { ReadableByteStreamController, ReadableStreamBYOBRequest } from "./streams/byte-controller.ts";
import * as streams from "./streams/index.ts";
import { ReadableStreamBYOBReader, ReadableStreamDefaultReader } from "./streams/readers.ts";
import { ByteLengthQueuingStrategy, CountQueuingStrategy } from "./streams/strategies.ts";
import { TextDecoderStream, TextEncoderStream } from "./streams/text.ts";
import { TransformStreamDefaultController } from "./streams/transform.ts";
import { ReadableStreamDefaultController } from "./streams/value-source.ts";
import { WritableStreamDefaultController, WritableStreamDefaultWriter } from "./streams/writable.ts";
import { clearInterval, clearTimeout, queueMicrotask, scheduler, setInterval, setTimeout } from "./timers.ts";
import { URLPattern } from "./url-pattern.ts";
import { URL, URLSearchParams } from "./url.ts";
import { restrictWasm } from "./wasm.ts";

export * from "./abort.ts";
export * from "./blob.ts";
export * from "./bytes.ts";
export * from "./dom-exception.ts";
export * from "./encoding.ts";
export * from "./event-target.ts";
export * from "./event-types.ts";
export * from "./event.ts";
export * from "./form-data.ts";
export * from "./global-scope.ts";
export * from "./mime-type.ts";
export * from "./streams/index.ts";
export * from "./timers.ts";
export * from "./url.ts";

exposeGlobals({
  ...eventTypes,
  AbortController,
  AbortSignal,
  atob,
  Blob,
  btoa,
  ByteLengthQueuingStrategy,
  clearInterval,
  clearTimeout,
  CompressionStream: streams.CompressionStream,
  CountQueuingStrategy,
  Date,
  DecompressionStream: streams.DecompressionStream,
  DOMException,
  Event,
  EventSource,
  EventTarget,
  File,
  FixedLengthStream: streams.FixedLengthStream,
  FormData,
  IdentityTransformStream: streams.IdentityTransformStream,
  origin: "null",
  performance,
  queueMicrotask,
  ReadableByteStreamController,
  ReadableStream: streams.ReadableStream,
  ReadableStreamBYOBReader,
  ReadableStreamBYOBRequest,
  ReadableStreamDefaultController,
  ReadableStreamDefaultReader,
  reportError,
  scheduler,
  ServiceWorkerGlobalScope,
  setInterval,
  setTimeout,
  TextDecoder,
  TextDecoderStream,
  TextEncoder,
  TextEncoderStream,
  TransformStream: streams.TransformStream,
  TransformStreamDefaultController,
  URL,
  URLPattern,
  URLSearchParams,
  WorkerGlobalScope,
  WritableStream: streams.WritableStream,
  WritableStreamDefaultController,
  WritableStreamDefaultWriter,
});

onStartup(() => {
  Object.setPrototypeOf(globalThis, ServiceWorkerGlobalScope.prototype);
  exposeGlobals({ Cloudflare: new Cloudflare(INTERNAL), console, self: globalThis });
  restrictWasm();
  if (flags.global_navigator) exposeGlobals({ Navigator, navigator: new Navigator(INTERNAL) });
  if (flags.expose_global_message_channel) exposeGlobals({ MessageChannel, MessagePort });
  if (trimPerformance()) exposeGlobals({ Performance, ...performanceClasses });
  if (!flags.temporal) Reflect.deleteProperty(globalThis, "Temporal");
  if (!flags.enable_weak_ref)
    for (const name of ["WeakRef", "FinalizationRegistry"]) Reflect.deleteProperty(globalThis, name);
  if (flags.nodejs_compat_v2) exposeGlobals(immediateGlobals);
  if (flags.enable_nodejs_global_timers) exposeGlobals(timeoutGlobals);
});
