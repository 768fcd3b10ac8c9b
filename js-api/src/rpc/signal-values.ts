// `AbortSignal` as an RPC value, under the `enable_abortsignal_rpc` flag. Its port carries one message: the reason.
import { flags } from "../core/flags.ts";
import { outgoing, Port, Purpose } from "../core/port.ts";
import { Kind } from "../core/protocol.ts";
import { deserializeFromRpc, serializeForRpc } from "../serialization/index.ts";
import { type AbortSignal, abortSignal, createSignal, isAbortSignal, onAbort } from "../web/abort.ts";
import { defineExternal } from "./externals.ts";

/** A signal that is already aborted needs no port. */
type PackedSignal = number | { readonly reason: unknown };

function noExternals(): undefined {}

function pack(signal: AbortSignal, ports: Port[]): PackedSignal {
  if (signal.aborted) return { reason: signal.reason };
  const [near, far] = Port.pair();
  const unsubscribe = onAbort(signal, (reason) => {
    near.finish(outgoing(Kind.Return, 0, "", serializeForRpc(reason, noExternals)));
  });
  near.context.onEnd(unsubscribe);
  return ports.push(far) - 1;
}

function unpack(packed: PackedSignal, ports: readonly Port[]): AbortSignal {
  const signal = createSignal();
  if (typeof packed !== "number") abortSignal(signal, packed.reason);
  else {
    ports[packed].listen(({ kind, body }) => {
      if (kind === Kind.Return) abortSignal(signal, deserializeFromRpc(body, noExternals));
    }, Purpose.Stub);
  }
  return signal;
}

defineExternal({ matches: (value): value is AbortSignal => flags.enable_abortsignal_rpc && isAbortSignal(value), pack, unpack });
