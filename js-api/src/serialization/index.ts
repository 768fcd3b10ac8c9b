// Structured serialization: values as bytes for storage and RPC, and `structuredClone`.
import { exposeGlobals } from "../core/globals.ts";
import { structuredClone } from "./structured-clone.ts";
import "./web-types.ts";

export {
  deserializeFromRpc,
  deserializeFromStorage,
  deserializeThrown,
  payloadBytes,
  serializeForRpc,
  serializeForStorage,
  serializeThrown,
} from "./codec.ts";

exposeGlobals({ structuredClone });
