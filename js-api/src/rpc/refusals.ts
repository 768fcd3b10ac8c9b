// Why what RPC passes by reference cannot be cloned or stored.
import { flags } from "../core/flags.ts";
import { core } from "ext:core/mod.js";
import { routeOf } from "../http/index.ts";
import { defineRefusal } from "../serialization/intrinsics.ts";
import { AbortSignal } from "../web/abort.ts";
import { stateOf } from "./handles.ts";
import { RpcTarget } from "./lookup.ts";

defineRefusal((value) => {
  const handle = stateOf(value);
  if (handle) return `#<${handle.prototype.constructor.name}> could not be cloned.`;
  if (core.isProxy(value) && Array.isArray(value)) return "[object Object] could not be cloned.";
  if (routeOf(value)?.address) return "ServiceStub cannot be serialized in this context.";
  if (value instanceof RpcTarget) return "Remote RPC references can only be serialized for RPC.";
  if (!(value instanceof AbortSignal)) return undefined;
  return flags.enable_abortsignal_rpc ? "AbortSignal can only be serialized for RPC." : "AbortSignal serialization is not enabled.";
});
