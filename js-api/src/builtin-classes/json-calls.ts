// Calls with JSON for arguments and result: from the command line, which has no structured serializer, and `callWithJson`.
import { toFailure } from "../core/failure.ts";
import { type Message, outgoing } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { memberOf, type Receiver } from "../rpc/lookup.ts";
import { PortReader } from "../transport/port-reader.ts";

/** A result that is JSON already, or bytes that its caller knows how to read. */
export class JsonText {
  constructor(readonly text: string | Uint8Array) {}
}

/**
 * `head` names the method, and `body` lists its arguments. A second port is a last argument: bytes to read during the call.
 * An error is for the caller to show, so it is not logged.
 */
export async function serveJsonCall({ head, body, ports: [reply, streamPort] }: Message, receiver: Receiver): Promise<void> {
  const stream = streamPort && new PortReader(streamPort, undefined);
  try {
    const method = memberOf(receiver, head) as () => unknown;
    const parameters = JSON.parse(body as string) as unknown[];
    if (stream !== undefined) parameters.push(stream);
    const result: unknown = await Reflect.apply(method, receiver.object, parameters);
    reply.finish(outgoing(Kind.Return, 0, "", result instanceof JsonText ? result.text : JSON.stringify(result ?? null)));
  } catch (error) {
    if (!reply.context.ended) reply.finish(toFailure(error));
  } finally {
    if (!reply.context.ended) stream?.cancel();
  }
}
