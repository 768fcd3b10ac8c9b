// `tracing`. No request is sampled, as in workerd without a tail Worker: callbacks run, and `isTraced` says that their
// spans record nothing.
import { assertInternal, defineInterface, INTERNAL, parameterError } from "../core/conversions.ts";
import { currentFrame, runInFrame } from "../core/frame.ts";

class Span {
  constructor(key: unknown) {
    assertInternal(key);
  }

  get isTraced(): boolean {
    return false;
  }

  /** OpenTelemetry's invalid context, which is that of a span that is not part of a trace. */
  spanContext(): object {
    return { traceId: "0".repeat(32), spanId: "0".repeat(16), traceFlags: 0 };
  }

  recordException(): void {}

  end(): void {}
}
for (const name of ["setAttribute", "setAttributes", "updateName", "setStatus", "addLink", "addLinks"]) {
  Reflect.set(Span.prototype, name, function (this: Span): Span {
    return this;
  });
}
defineInterface(Span, "Span");

function runWithin(span: unknown, method: string, callback: unknown, parameters: unknown[]): unknown {
  if (typeof callback !== "function") throw parameterError("Tracing", method, 2, "Function");
  const { context, locals } = currentFrame();
  return runInFrame({ context, locals: new Map(locals).set(Span, span) }, (): unknown => callback(...parameters));
}

class Tracing {
  enterSpan(_name: unknown, callback: unknown, ...parameters: unknown[]): unknown {
    const span = new Span(INTERNAL);
    return runWithin(span, "enterSpan", callback, [span, ...parameters]);
  }

  startActiveSpan(_name: unknown, callback: unknown, ...parameters: unknown[]): unknown {
    const span = new Span(INTERNAL);
    return runWithin(span, "startActiveSpan", callback, [span, ...parameters]);
  }

  startSpan(): Span {
    return new Span(INTERNAL);
  }

  getActiveSpan(): unknown {
    return currentFrame().locals?.get(Span);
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
