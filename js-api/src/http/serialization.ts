// Headers, requests and responses in `structuredClone`, storage and RPC, in workerd's layout. A body is written as its
// stream, so only RPC can carry one.
import { INTERNAL } from "../core/conversions.ts";
import { HostTag } from "../serialization/format.ts";
import { defineHostType } from "../serialization/host-types.ts";
import { headersOf } from "./body.ts";
import { readCf } from "./cf.ts";
import { followedSignal } from "./fetch.ts";
import { keyOf, normalizeValue, splitLines } from "./header-lines.ts";
import { Headers, listOf } from "./headers.ts";
import { Request, requestState } from "./request.ts";
import { Response, responseState } from "./response.ts";

const Guard = { Immutable: 0, None: 3 } as const;

/** workerd writes these names as their place here. Any name may be spelled out instead, after a 0. */
const NUMBERED_NAMES = [
  "", "accept-charset", "accept-encoding", "accept-language", "accept-ranges", "accept",
  "access-control-allow-origin", "age", "allow", "authorization", "cache-control", "content-disposition",
  "content-encoding", "content-language", "content-length", "content-location", "content-range", "content-type",
  "cookie", "date", "etag", "expect", "expires", "from", "host", "if-match", "if-modified-since", "if-none-match",
  "if-range", "if-unmodified-since", "last-modified", "link", "location", "max-forwards", "proxy-authenticate",
  "proxy-authorization", "range", "referer", "refresh", "retry-after", "server", "set-cookie",
  "strict-transport-security", "transfer-encoding", "user-agent", "vary", "via", "www-authenticate",
];

defineHostType({
  tag: HostTag.Headers,
  prototype: Headers.prototype,
  write(headers, writer) {
    const { lines, immutable } = listOf(headers);
    const pairs = splitLines(lines);
    writer.varint(immutable ? Guard.Immutable : Guard.None);
    writer.varint(pairs.length);
    for (const [name, value] of pairs) {
      writer.varint(0);
      writer.sizedText(name);
      writer.sizedText(value);
    }
  },
  read(reader) {
    const immutable = reader.varint() !== Guard.None;
    let lines = "";
    for (let count = reader.varint(); count > 0; count--) {
      lines += keyOf(NUMBERED_NAMES[reader.varint()] || reader.sizedText()) + normalizeValue(reader.sizedText());
    }
    return new Headers(INTERNAL, { lines, immutable });
  },
});

defineHostType({
  tag: HostTag.Request,
  prototype: Request.prototype,
  write(request, writer) {
    const state = requestState(request);
    const signal = followedSignal(state);
    writer.sizedText(state.url);
    writer.value({
      method: state.method,
      headers: headersOf(state),
      body: state.source?.stream,
      redirect: state.redirect,
      cf: readCf(state, state.incoming),
      cache: state.cache,
      ...(signal && { signal }),
      encodeResponseBody: state.decodesResponse ? undefined : "manual",
    });
  },
  read: (reader) => new Request(reader.sizedText(), reader.value()),
});

defineHostType({
  tag: HostTag.Response,
  prototype: Response.prototype,
  write(response, writer) {
    const state = responseState(response);
    writer.value(state.source?.stream ?? null);
    writer.value({
      status: state.status,
      statusText: state.statusText,
      headers: headersOf(state),
      cf: readCf(state, false),
      ...(state.webSocket && { webSocket: state.webSocket }),
      encodeBody: state.encodesBody ? undefined : "manual",
    });
  },
  read(reader) {
    const [body, init] = [reader.value(), reader.value() as { status?: number }];
    return init.status === 0 ? Response.error() : new Response(body, init);
  },
});
