// The subclasses of `Event`.
import {
  assertInternal,
  constructorParameterError,
  defineInterface,
  raise,
  toDictionary,
  toUsvString,
} from "../core/conversions.ts";
import { waitUntil } from "../worker/wait-until.ts";
import { DOMException } from "./dom-exception.ts";
import { Event, type EventInit } from "./event.ts";

function readInit<Init extends object>(
  owner: string,
  given: number,
  init: Init | undefined,
  type: string,
): Partial<Init> {
  if (given === 0) throw constructorParameterError(owner, 1, "string");
  return toDictionary(init) ?? raise(constructorParameterError(owner, 2, type));
}

export class CustomEvent extends Event {
  readonly #detail: unknown;

  constructor(type: string, init?: EventInit & { detail?: unknown }) {
    const fields = readInit("CustomEvent", arguments.length, init, "CustomEventInit");
    super(type, fields);
    this.#detail = fields.detail;
  }

  get detail(): unknown {
    return this.#detail;
  }
}
defineInterface(CustomEvent, "CustomEvent");

export interface ErrorEventInit extends EventInit {
  message?: string;
  filename?: string;
  lineno?: number;
  colno?: number;
  error?: unknown;
}

export class ErrorEvent extends Event {
  readonly #filename: string;
  readonly #message: string;
  readonly #lineno: number;
  readonly #colno: number;
  readonly #error: unknown;

  constructor(type: string, init?: ErrorEventInit) {
    const fields = readInit("ErrorEvent", arguments.length, init, "ErrorEventInit");
    super(type, fields);
    const { message = "", filename = "", lineno = 0, colno = 0, error } = fields;
    this.#message = `${message}`;
    this.#filename = `${filename}`;
    this.#lineno = lineno | 0;
    this.#colno = colno | 0;
    this.#error = error;
  }

  get filename(): string {
    return this.#filename;
  }

  get message(): string {
    return this.#message;
  }

  get lineno(): number {
    return this.#lineno;
  }

  get colno(): number {
    return this.#colno;
  }

  get error(): unknown {
    return this.#error;
  }
}
defineInterface(ErrorEvent, "ErrorEvent");

export interface MessageEventInit extends EventInit {
  data?: unknown;
  origin?: string | null;
  lastEventId?: string;
  source?: object | null;
  ports?: Iterable<object>;
}

// The fields below are own properties, in workerd's order. They stay writable: freezing them costs more than the rest
// of delivering a WebSocket message.
export class MessageEvent extends Event {
  readonly ports: object[];
  readonly source: object | null;
  readonly lastEventId: string;
  readonly origin: string | null;
  readonly data: unknown;

  constructor(type: string, init?: MessageEventInit) {
    const fields = readInit("MessageEvent", arguments.length, init, "Initializer");
    super(type, fields);
    const { data = null, origin = "", lastEventId = "", source = null, ports } = fields;
    this.ports = ports === undefined ? [] : [...ports];
    this.source = source;
    this.lastEventId = `${lastEventId}`;
    this.origin = origin === null ? null : `${origin}`;
    this.data = data;
  }
}
defineInterface(MessageEvent, "MessageEvent");

export class CloseEvent extends Event {
  readonly wasClean: boolean;
  readonly reason: string;
  readonly code: number;

  constructor(type: string, init?: EventInit & { code?: number; reason?: string; wasClean?: boolean }) {
    const fields = readInit("CloseEvent", arguments.length, init, "Initializer");
    super(type, fields);
    const { code = 0, reason = "", wasClean } = fields;
    this.wasClean = !!wasClean;
    this.reason = toUsvString(reason);
    this.code = code & 0xffff;
  }
}
defineInterface(CloseEvent, "CloseEvent");

export class PromiseRejectionEvent extends Event {
  constructor(
    key: unknown,
    type: string,
    readonly reason: unknown,
    readonly promise: Promise<unknown>,
  ) {
    assertInternal(key);
    super(type);
  }
}
defineInterface(PromiseRejectionEvent, "PromiseRejectionEvent");

export class ExtendableEvent extends Event {
  constructor(key: unknown, type: string) {
    assertInternal(key);
    super(type);
  }

  waitUntil(promise: unknown): void {
    if (!this.isTrusted)
      throw new DOMException("waitUntil() can only be called on trusted event.", "InvalidStateError");
    waitUntil(promise);
  }
}
defineInterface(ExtendableEvent, "ExtendableEvent");
