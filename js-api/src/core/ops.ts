// The way into Rust. Ops are bound after the snapshot is restored, so a module keeps this object, never an op.
import { core } from "ext:core/mod.js";

// V8 treats a prototype's properties as constants, which lets optimized code call ops directly.
const allOps: object = Object.create(core.ops);

/** The ops, under the signatures that the calling capability declares for its own. */
export function declareOps<Ops>(): Ops {
  return allOps as Ops;
}
