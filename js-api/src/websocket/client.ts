// The connection that `new WebSocket(url)` makes.
import { currentContext } from "../core/context.ts";
import { fromFailure } from "../core/failure.ts";
import { flags } from "../core/flags.ts";
import type { Message } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { networkRoute } from "../core/route.ts";
import { valueOf } from "../http/header-lines.ts";
import { RequestState } from "../http/request.ts";
import { STATUS_MASK, writeRequest } from "../http/wire.ts";
import { DOMException } from "../web/dom-exception.ts";
import { fireEvent } from "../web/event-target.ts";
import { CloseEvent } from "../web/event-types.ts";
import { Event } from "../web/event.ts";
import { normalizeUrl } from "../web/url.ts";
import { ABNORMAL_CLOSURE, End, Phase } from "./end.ts";

const PROTOCOL = "\nsec-websocket-protocol:";
const TOKEN = /^[!-'*+\-.0-9A-Z^-z|~]+$/;

function syntaxError(message: string): DOMException {
  return new DOMException(`WebSocket Constructor: ${message}`, "SyntaxError");
}

function checkUrl(given: string): string {
  let url = normalizeUrl(given);
  if (flags.websocket_standard_url_and_extensions) url = url?.replace(/^http(s?:)/, "ws$1");
  else if (!/^[^:/]+:\/\/[^/]/.test(given)) url = undefined;
  if (url === undefined) throw syntaxError("The url is invalid.");
  if (!/^wss?:/.test(url)) throw syntaxError("The url scheme must be ws or wss.");
  if (url.includes("#")) throw syntaxError("The url fragment must be empty.");
  return url;
}

function protocolLine(protocols: unknown): string {
  if (protocols === undefined) return "";
  if (!Array.isArray(protocols)) {
    const protocol = `${protocols as string}`;
    if (!TOKEN.test(protocol)) throw syntaxError("The protocol header token is invalid.");
    return PROTOCOL + protocol;
  }
  const seen = new Set<string>();
  for (const protocol of Array.from(protocols, (each) => `${each}`)) {
    if (!TOKEN.test(protocol)) throw syntaxError("One of the protocol header tokens is invalid.");
    if (seen.has(protocol)) throw syntaxError("The protocols header cannot have repeating values.");
    seen.add(protocol);
  }
  return seen.size === 0 ? "" : PROTOCOL + [...seen].join(", ");
}

export function connect(given: string, protocols: unknown): End {
  currentContext();
  const url = checkUrl(given);
  const request = new RequestState();
  request.url = url.replace(/^ws(s?:\/\/)(?:[^/]*@)?/, "http$1");
  request.lines = `\nupgrade:websocket${protocolLine(protocols)}`;
  const reply = networkRoute.call(writeRequest(request, undefined), (message) => conclude(end, message));
  const end = new End(reply, Phase.Connecting);
  end.url = flags.websocket_standard_url_and_extensions ? url : given;
  return end;
}

function conclude(end: End, reply: Message): void {
  if (reply.kind !== Kind.Response) return failToConnect(end, fromFailure(reply));
  const status = reply.code & STATUS_MASK;
  if (status !== 101) {
    for (const body of reply.ports) body.close();
    const message =
      "Failed to establish the WebSocket connection: expected server to reply with HTTP status code 101 (switching " +
      `protocols), but received ${status} instead.`;
    return failToConnect(end, new TypeError(message));
  }
  end.port = reply.ports[0];
  const none = flags.websocket_standard_url_and_extensions ? "" : null;
  end.protocol = valueOf(reply.head, PROTOCOL) ?? none;
  end.extensions = none;
  end.accept();
  fireEvent(end.target, new Event("open"));
}

export function failToConnect(end: End, error: unknown): void {
  end.fail(error);
  const reason = "Failed to establish websocket connection";
  fireEvent(end.target, new CloseEvent("close", { code: ABNORMAL_CLOSURE, reason, wasClean: false }));
}
