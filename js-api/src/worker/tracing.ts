// `tracing`. A span records only in a trace that the server exports. Elsewhere callbacks run all the same, and
// `isTraced` is false, as in workerd without a tail Worker.
import { core } from "ext:core/mod.js";
import { assertInternal, defineInterface, INTERNAL, isObject, parameterError } from "../core/conversions.ts";
import { currentFrame, runInFrame } from "../core/frame.ts";
import { declareOps } from "../core/ops.ts";
import { beforeEachCall } from "../core/route.ts";
import { onStartup } from "../core/startup.ts";
import { SpanRecord } from "./span-record.ts";

const ops = declareOps<{
  op_spans_are_exported(): boolean;
  op_span_begin(parentTicket: string): string;
  op_span_end(ticket: string, description: string): void;
  op_span_makes_next_call(ticket: string): void;
  op_span_name_entrypoint(worker: string, entrypoint: string): void;
}>();

let areExported = false;
/** Empty for anything but a span that is part of a trace. */
let ticketOf: (span: unknown) => string;

function activeSpan(): unknown {
  return currentFrame().locals?.get(Span);
}

onStartup(() => {
  areExported = ops.op_spans_are_exported();
  if (areExported) beforeEachCall(() => ops.op_span_makes_next_call(ticketOf(activeSpan())));
});

/** Tells the span of the call that has just arrived whom it is for. */
export function nameTracedEntrypoint(worker: string, entrypoint: string): void {
  if (areExported) ops.op_span_name_entrypoint(worker, entrypoint);
}

class Span {
  /** Begins with its `traceparent`. */
  readonly #ticket: string = "";
  #record: SpanRecord | undefined;

  static {
    ticketOf = (span) => (isObject(span) && #ticket in span ? span.#ticket : "");
  }

  constructor(key: unknown, name?: unknown) {
    assertInternal(key);
    if (areExported) this.#ticket = ops.op_span_begin(ticketOf(activeSpan()));
    if (this.#ticket !== "") this.#record = new SpanRecord(name);
  }

  get isTraced(): boolean {
    return this.#record !== undefined;
  }

  /** Outside a trace, OpenTelemetry's invalid context. */
  spanContext(): object {
    const [, traceId = "0".repeat(32), spanId = "0".repeat(16)] = this.#ticket.split("-");
    return { traceId, spanId, traceFlags: this.#ticket === "" ? 0 : 1 };
  }

  setAttribute(key: string, value: unknown): this {
    this.#record?.setAttributes({ [key]: value });
    return this;
  }

  setAttributes(attributes: unknown): this {
    this.#record?.setAttributes(attributes);
    return this;
  }

  updateName(name: unknown): this {
    this.#record?.setName(name);
    return this;
  }

  setStatus(status: unknown): this {
    this.#record?.setStatus(status);
    return this;
  }

  addLink(link: unknown): this {
    this.#record?.addLink(link);
    return this;
  }

  addLinks(links: Iterable<unknown>): this {
    if (this.#record !== undefined) for (const link of links) this.#record?.addLink(link);
    return this;
  }

  recordException(exception: unknown): void {
    this.#record?.addException(exception);
  }

  end(): void {
    const record = this.#record;
    this.#record = undefined;
    if (record !== undefined) ops.op_span_end(this.#ticket, record.toText());
  }
}
defineInterface(Span, "Span");

function runWithin(span: unknown, method: string, callback: unknown, parameters: unknown[]): unknown {
  if (typeof callback !== "function") throw parameterError("Tracing", method, 2, "Function");
  const { context, locals } = currentFrame();
  return runInFrame({ context, locals: new Map(locals).set(Span, span) }, (): unknown => callback(...parameters));
}

/** Ends `span` when `run` returns, or when the promise that it returns has settled. */
function endAfter(span: Span, run: () => unknown): unknown {
  const succeed = (result: unknown): unknown => {
    span.end();
    return result;
  };
  const fail = (error: unknown): never => {
    span.setStatus({ code: "error" }).end();
    throw error;
  };
  try {
    const result = run();
    return core.isPromise(result) ? (result as Promise<unknown>).then(succeed, fail) : succeed(result);
  } catch (error) {
    return fail(error);
  }
}

class Tracing {
  enterSpan(name: unknown, callback: unknown, ...parameters: unknown[]): unknown {
    const span = new Span(INTERNAL, name);
    const run = (): unknown => runWithin(span, "enterSpan", callback, [span, ...parameters]);
    return span.isTraced ? endAfter(span, run) : run();
  }

  startActiveSpan(name: unknown, callback: unknown, ...parameters: unknown[]): unknown {
    const span = new Span(INTERNAL, name);
    return runWithin(span, "startActiveSpan", callback, [span, ...parameters]);
  }

  startSpan(name: unknown): Span {
    return new Span(INTERNAL, name);
  }

  getActiveSpan(): unknown {
    return activeSpan();
  }

  withActiveSpan(span: unknown, callback: unknown, ...parameters: unknown[]): unknown {
    return runWithin(span, "withActiveSpan", callback, parameters);
  }

  get Span(): typeof Span {
    return Span;
  }
}
defineInterface(Tracing, "Tracing");

export const tracing: object = new Tracing();
