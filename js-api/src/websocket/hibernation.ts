// One instance's view of its object's hibernatable sockets. A socket gets its `WebSocket` when it is first needed, so
// waking for one message costs the same however many there are.
import type { Context } from "../core/context.ts";
import { INTERNAL, isObject, parameterError, raise } from "../core/conversions.ts";
import { privateWeakMap } from "../core/guard.ts";
import { logUncaught } from "../core/log.ts";
import { type Message, Port } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { wakeAfter } from "../core/wakeups.ts";
import { resetObject } from "../objects/reset.ts";
import { encodeUtf8 } from "../web/encoding.ts";
import { textsOf, WebSocketRequestResponsePair } from "./auto-response.ts";
import { closingOf, End, Phase } from "./end.ts";
import { held } from "./held.ts";
import { endOf, WebSocket } from "./websocket.ts";

const OWNER = "DurableObjectState";
const MAX_SOCKETS = 32 * 1024;
const MAX_TAGS = 10;
const MAX_TAG_BYTES = 256;
const MAX_AUTO_RESPONSE_BYTES = 2048;
const MAX_EVENT_TIMEOUT_MS = 7 * 24 * 60 * 60 * 1000;

function endAt(method: string, socket: unknown): End {
  return endOf(socket) ?? raise(parameterError(OWNER, method, 1, "WebSocket"));
}

function distinctTags(given: readonly string[]): string[] {
  const tags = new Set<string>();
  for (const tag of given) {
    if (tags.size === MAX_TAGS) throw new Error(`a Hibernatable WebSocket cannot have more than ${MAX_TAGS} tags`);
    if (tag.length * 3 > MAX_TAG_BYTES && encodeUtf8(tag).length > MAX_TAG_BYTES) {
      throw new Error(`"${tag}" is longer than the max tag length (${MAX_TAG_BYTES} characters).`);
    }
    tags.add(tag);
  }
  return [...tags];
}

function checkAutoResponse(name: string, text: string): void {
  const { length } = encodeUtf8(text);
  if (length <= MAX_AUTO_RESPONSE_BYTES) return;
  throw new RangeError(
    `${name} cannot be larger than ${MAX_AUTO_RESPONSE_BYTES} bytes. A ${name.toLowerCase()} of size ${length} was ` +
      "provided.",
  );
}

const views = privateWeakMap<Context, Hibernation>();

export function hibernationOf(context: Context): Hibernation {
  let view = views.get(context);
  if (view === undefined) views.set(context, (view = new Hibernation(context)));
  return view;
}

class Hibernation {
  readonly #context: Context;
  readonly #known = new Map<number, End>();
  /** Dropped when a socket comes or goes. */
  #newestFirst: object[] | undefined;
  /** These two are oldest first, and are kept up from their first use. */
  #all: Set<End> | undefined;
  #byTag: Map<string, Set<object>> | undefined;
  #eventTimeoutMs: number;

  constructor(context: Context) {
    this.#context = context;
    this.#eventTimeoutMs = held.op_websocket_event_timeout(context.id);
  }

  accept(socket: unknown, givenTags: unknown): void {
    const end = endAt("acceptWebSocket", socket);
    if (givenTags !== undefined && !Array.isArray(givenTags)) throw parameterError(OWNER, "acceptWebSocket", 2, "Array");
    const texts = Array.from((givenTags ?? []) as string[], (tag) => `${tag}`);
    if (end.own().phase === Phase.Accepted || end.phase === Phase.Held) {
      throw new Error("Cannot call `acceptWebSocket()` if the WebSocket was already accepted via `accept()`");
    }
    if (end.peer?.phase !== Phase.Unaccepted) {
      throw new Error(
        "Cannot call `acceptWebSocket()` on this WebSocket because its pair has already been accepted or used in a " +
          "Response.",
      );
    }
    const tags = distinctTags(texts);
    this.#context.assertCurrent("Native");
    if (held.op_websocket_count(this.#context.id) >= MAX_SOCKETS) {
      throw new Error(`only ${MAX_SOCKETS} websockets can be accepted on a single Durable Object instance`);
    }
    end.handToScheduler(tags);
    this.#known.set(Port.handleOf(end.port), end);
    this.#newestFirst = undefined;
    this.#all?.add(end);
    if (this.#byTag !== undefined) index(this.#byTag, end);
  }

  list(tag: unknown): object[] {
    if (tag === undefined) return (this.#newestFirst ??= [...this.#ends()].map((end) => end.target).reverse()).slice();
    if (this.#byTag === undefined) {
      this.#byTag = new Map();
      for (const end of this.#ends()) index(this.#byTag, end);
    }
    return [...(this.#byTag.get(`${tag as string}`) ?? [])];
  }

  tags(socket: unknown): string[] {
    const end = endAt("getTags", socket).own();
    if (end.phase === Phase.Held) return [...end.tags];
    if (end.phase === Phase.Accepted) throw new Error("only hibernatable websockets can have tags.");
    throw new Error("you must call 'acceptWebSocket()' before attempting to access the tags of a WebSocket.");
  }

  setAutoResponse(pair: unknown): void {
    if (pair === undefined) return held.op_websocket_set_auto_response(this.#context.id, null, "");
    const [request, response] =
      textsOf(pair) ?? raise(parameterError(OWNER, "setWebSocketAutoResponse", 1, "WebSocketRequestResponsePair"));
    checkAutoResponse("Request", request);
    checkAutoResponse("Response", response);
    held.op_websocket_set_auto_response(this.#context.id, request, response);
  }

  autoResponse(): WebSocketRequestResponsePair | null {
    const texts = held.op_websocket_auto_response(this.#context.id);
    return texts && new WebSocketRequestResponsePair(...texts);
  }

  autoResponseTime(socket: unknown): Date | null {
    const timeMs = endAt("getWebSocketAutoResponseTimestamp", socket).autoRespondedMs;
    return timeMs === 0 ? null : new Date(timeMs);
  }

  setEventTimeout(given: unknown): void {
    const timeoutMs = toUint32(given ?? 0);
    if (timeoutMs > MAX_EVENT_TIMEOUT_MS) throw new Error(`Event timeout should not exceed ${MAX_EVENT_TIMEOUT_MS} ms.`);
    held.op_websocket_set_event_timeout(this.#context.id, (this.#eventTimeoutMs = timeoutMs));
  }

  eventTimeout(): number | null {
    return this.#eventTimeoutMs || null;
  }

  /** Calls the handler of `object` that `message` is for. */
  receive(object: object, handle: number, message: Message): void {
    const end = this.#end(handle);
    const { kind, body } = message;
    if (kind === Kind.SocketText || kind === Kind.SocketBinary) {
      return this.#run(object, "webSocketMessage", end, [end.target, typeof body === "string" ? body : body!.buffer]);
    }
    end.takeOverFromScheduler();
    end.disconnected = message.last;
    if (kind === Kind.SocketError) {
      this.#run(object, "webSocketError", end, [end.target, new Error(message.head)]);
    } else {
      const { code, reason, wasClean } = closingOf(message);
      this.#run(object, "webSocketClose", end, [end.target, code, reason, wasClean]);
    }
  }

  #run(object: object, name: string, end: End, parameters: readonly unknown[]): void {
    let result: unknown;
    try {
      const handler: unknown = Reflect.get(object, name);
      if (typeof handler === "function") result = Reflect.apply(handler, object, parameters);
    } catch (error) {
      logUncaught(error, `Uncaught in ${name}():`);
    }
    if (!isObject(result)) return;
    const context = this.#context;
    const handle = Port.handleOf(end.port);
    const expire = (): void => resetObject(context, new Error("Actor exceeded event execution time and was disconnected."));
    const deadline = this.#eventTimeoutMs === 0 ? undefined : wakeAfter(this.#eventTimeoutMs, expire);
    const finish = (): void => {
      deadline?.cancel();
      held.op_websocket_end_handler(context.id, handle);
    };
    held.op_websocket_begin_handler(context.id, handle);
    Promise.resolve(result).then(finish, (error: unknown) => {
      logUncaught(error, `Uncaught in ${name}():`);
      finish();
    });
  }

  /** Takes back a socket that has had its last event, so that the object can still answer its close frame. */
  release(handle: number): void {
    const end = this.#end(handle);
    const { port } = end;
    held.op_websocket_release(this.#context.id, Port.handleOf(port));
    port.open = true;
    if (end.closeSent || end.disconnected) port.close();
    else end.closeWhenCollected();
    this.#known.delete(Port.handleOf(port));
    this.#newestFirst = undefined;
    this.#all?.delete(end);
    for (const tag of end.tags) {
      const tagged = this.#byTag?.get(tag);
      if (tagged?.delete(end.target) && tagged.size === 0) this.#byTag?.delete(tag);
    }
  }

  #ends(): Set<End> {
    if (this.#all !== undefined) return this.#all;
    const handles = held.op_websocket_list(this.#context.id);
    const ends = new Set<End>();
    // Not `map`, which Workers code could replace to have a port made of any number.
    for (let i = 0; i < handles.length; i++) ends.add(this.#end(handles[i]));
    return (this.#all = ends);
  }

  #end(handle: number): End {
    let end = this.#known.get(handle);
    if (end !== undefined) return end;
    end = End.fromScheduler(new Port(this.#context, handle));
    void new WebSocket(INTERNAL, end);
    this.#known.set(handle, end);
    return end;
  }
}

function index(byTag: Map<string, Set<object>>, end: End): void {
  for (const tag of end.tags) byTag.set(tag, (byTag.get(tag) ?? new Set()).add(end.target));
}

function toUint32(value: unknown): number {
  const number = +(value as number);
  if (!Number.isFinite(number)) throw new TypeError("The value cannot be converted because it is not an integer.");
  if (number < 0) {
    throw new TypeError("The value cannot be converted because it is negative and this API expects a positive number.");
  }
  if (number >= 2 ** 32) throw new TypeError("Value out of range. Must be less than or equal to 4294967295.");
  return number >>> 0;
}
