// Calls with JSON for arguments and result: from the command line, which has no structured serializer, and `callWithJson`.
import { toFailure } from "../core/failure.ts";
import { type Message, outgoing } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { memberOf, type Receiver } from "../rpc/lookup.ts";

/** A result that is JSON already, or bytes that its caller knows how to read. */
export class JsonText {
  constructor(readonly text: string | Uint8Array) {}
}

/** `head` names the method, and `body` lists its arguments. An error is for the caller to show, so it is not logged. */
export async function serveJsonCall({ head, body, ports: [reply] }: Message, receiver: Receiver): Promise<void> {
  try {
    const method = memberOf(receiver, head) as () => unknown;
    const result: unknown = await Reflect.apply(method, receiver.object, JSON.parse(body as string) as unknown[]);
    reply.finish(outgoing(Kind.Return, 0, "", result instanceof JsonText ? result.text : JSON.stringify(result ?? null)));
  } catch (error) {
    if (!reply.context.ended) reply.finish(toFailure(error));
  }
}
