// Arguments and results to and from messages.
import { core } from "ext:core/mod.js";
import { flags } from "../core/flags.ts";
import { NO_PORTS, type Port } from "../core/port.ts";
import type { Payload } from "../core/protocol.ts";
import { deserializeFromRpc, payloadBytes, serializeForRpc } from "../serialization/index.ts";
import { dataCloneError } from "../serialization/intrinsics.ts";
import { Export } from "./export.ts";
import { externalTypes } from "./externals.ts";
import { stateOf } from "./handles.ts";
import { type Receiver, RpcTarget, targetReceiver } from "./lookup.ts";
import { StubState } from "./stub.ts";

const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
const STUB = -1;

type External = [type: number, data: unknown];

export class Packed {
  body: Payload;
  ports: Port[] | undefined;
  /** The stubs in the value, for a sender that is giving them away. */
  stubs: StubState[] | undefined;

  /** A result's stubs keep the request that returned them going; an argument's end with the caller. */
  constructor(
    value: unknown,
    readonly isResult: boolean,
  ) {
    try {
      this.body = serializeForRpc(value, (object) => this.#replace(object));
      const size = payloadBytes(this.body);
      if (size > MAX_MESSAGE_BYTES) {
        throw new Error(
          `Serialized RPC arguments or return values are limited to 32MiB, but the size of this value was: ${size} bytes.`,
        );
      }
    } catch (error) {
      for (const port of this.ports ?? NO_PORTS) port.close();
      throw error;
    }
  }

  disposeStubs(): void {
    if (this.stubs) for (const stub of this.stubs) stub.dispose();
  }

  #replace(object: object): External | undefined {
    const ports = (this.ports ??= []);
    const state = stateOf(object);
    if (state instanceof StubState) {
      (this.stubs ??= []).push(state);
      return [STUB, ports.push(state.share(this.isResult)) - 1];
    }
    if (state !== undefined) {
      const { name } = state.prototype.constructor;
      throw dataCloneError(`Could not serialize object of type "${name}". This type does not support serialization.`);
    }
    const isProxy = core.isProxy(object);
    if (isProxy || typeof object === "function" || object instanceof RpcTarget) {
      const receiver = targetReceiver(object);
      if (receiver === undefined) {
        throw dataCloneError(
          "Proxy could not be serialized because it is not a valid RPC receiver type. The Proxy must emulate either " +
            "a plain object or an RpcTarget, as indicated by the Proxy's prototype chain.",
        );
      }
      const lent = !this.isResult && flags.rpc_params_dup_stubs ? duplicate(receiver, isProxy) : receiver;
      return [STUB, ports.push(new Export(lent).connect(this.isResult)) - 1];
    }
    const type = externalTypes.findIndex((candidate) => candidate.matches(object));
    return type < 0 ? undefined : [type, externalTypes[type].pack(object, ports)];
  }
}

/** A target with a `dup` method counts its references, and the call has to get one of its own. */
function duplicate(receiver: Receiver, isProxy: boolean): Receiver {
  const dup: unknown = Reflect.get(receiver.object, "dup");
  if (typeof dup !== "function") return receiver;
  const copy = targetReceiver(Object(Reflect.apply(dup, receiver.object, [])) as object);
  if (copy?.exposesOwn === receiver.exposesOwn && (isProxy || typeof copy.object === typeof receiver.object)) return copy;
  const [what, wanted, kind] = isProxy
    ? ["Proxy", "the same underlying type (RpcTarget or Function) as the Proxy itself represents", "an RpcTarget"]
    : receiver.exposesOwn
      ? ["function", "another function", "a function"]
      : ["RcpTarget", "another RpcTarget", "an RpcTarget"];
  throw dataCloneError(
    `Couldn't create a stub for the ${what} because it has a dup() method which did not return ${wanted}. Either ` +
      `remove the dup() method or make sure it returns ${kind}.`,
  );
}

/** The stubs that the value holds are added to `stubs`. */
export function unpack(body: Payload, ports: readonly Port[], stubs: StubState[]): unknown {
  return deserializeFromRpc<External>(body, ([type, data]) => {
    if (type !== STUB) return externalTypes[type].unpack(data, ports);
    const stub = StubState.over(ports[data as number]);
    stubs.push(stub);
    return stub.makeProxy();
  });
}
