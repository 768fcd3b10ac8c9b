// Calls between built-in objects that carry bytes as the message's own body, which spares them the serializer's copies.
import { fromFailure, toFailure } from "../core/failure.ts";
import type { Parcel } from "../core/parcel.ts";
import { type Message, outgoing } from "../core/port.ts";
import { Kind, type Payload } from "../core/protocol.ts";
import type { Route } from "../core/route.ts";
import { memberOf, type Receiver } from "../rpc/lookup.ts";
import { Operation } from "../rpc/wire.ts";
import type { Bytes } from "../web/bytes.ts";

/** The method gets `bytes` after its other arguments. It is synchronous, and returns a payload or a parcel. */
export function callWithBytes<Result extends Bytes | string | void>(route: Route, call: [method: string, ...unknown[]], bytes?: Uint8Array): Promise<Result> {
  return new Promise((resolve, reject) => {
    route.call(outgoing(Kind.Call, Operation.ApplyBytes, JSON.stringify(call), bytes), (reply) =>
      reply.kind === Kind.Return ? resolve(reply.body as Result) : reject(fromFailure(reply)),
    );
  });
}

export function serveByteCall({ head, body, ports: [reply] }: Message, receiver: Receiver): void {
  try {
    const [name, ...parameters] = JSON.parse(head) as [string, ...unknown[]];
    const result = Reflect.apply(memberOf(receiver, name) as () => unknown, receiver.object, [...parameters, body]) as Payload | Parcel;
    reply.finish(outgoing(Kind.Return, 0, "", result));
  } catch (error) {
    if (!reply.context.ended) reply.finish(toFailure(error));
  }
}
