// Headers, requests and responses inside RPC values: plain data, with any body's port added to the message's list.
import { INTERNAL } from "../core/conversions.ts";
import type { Port } from "../core/port.ts";
import { type BytesParcel, packBytes, unpackBytes } from "../transport/parcels.ts";
import type { BodyState } from "./body.ts";
import { copyCf } from "./cf.ts";
import { type HeaderList, Headers, listOf } from "./headers.ts";
import { Request, RequestState, requestState } from "./request.ts";
import { Response, ResponseState, responseState } from "./response.ts";

interface Parcel<Fields> {
  readonly fields: Fields & Pick<BodyState, "lines" | "cfText">;
  readonly body: BytesParcel | undefined;
}

export type RequestParcel = Parcel<Pick<RequestState, "method" | "url" | "redirect" | "cache" | "decodesResponse">>;
export type ResponseParcel = Parcel<Pick<ResponseState, "status" | "statusText" | "encodesBody">>;

function pack<Fields>(state: BodyState, fields: Fields, ports: Port[]): Parcel<Fields> {
  return {
    fields: { ...fields, lines: state.lines, cfText: copyCf(state) },
    body: state.source && packBytes(state.source, ports),
  };
}

function unpack<State extends BodyState>(state: State, { fields, body }: Parcel<object>, ports: readonly Port[]): State {
  return Object.assign(state, fields, { source: body && unpackBytes(body, ports) });
}

export function packHeaders(headers: Headers): HeaderList {
  const { lines, immutable } = listOf(headers);
  return { lines, immutable };
}

export function unpackHeaders(list: HeaderList): Headers {
  return new Headers(INTERNAL, list);
}

export function packRequest(request: Request, ports: Port[]): RequestParcel {
  const state = requestState(request);
  const { method, url, redirect, cache, decodesResponse } = state;
  return pack(state, { method, url, redirect, cache, decodesResponse }, ports);
}

export function unpackRequest(parcel: RequestParcel, ports: readonly Port[]): Request {
  return new Request(INTERNAL, unpack(new RequestState(), parcel, ports));
}

export function packResponse(response: Response, ports: Port[]): ResponseParcel {
  const state = responseState(response);
  const { status, statusText, encodesBody } = state;
  return pack(state, { status, statusText, encodesBody }, ports);
}

export function unpackResponse(parcel: ResponseParcel, ports: readonly Port[]): Response {
  return new Response(INTERNAL, unpack(new ResponseState(), parcel, ports));
}
