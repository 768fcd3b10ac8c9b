// `process`.
import { findBuiltin } from "../../core/builtins.ts";
import { Process } from "unenv/node/internal/process/process";
import { hrtime } from "unenv/node/internal/process/hrtime";
import { requireNodeModule } from "../loader.ts";
import { env } from "./env.ts";
import { nextTick } from "./for-packages.ts";

function getBuiltinModule(name: string): unknown {
  return requireNodeModule(`${name}`.replace(/^node:/, "")) ?? findBuiltin(name);
}

export default Object.assign(new Process({ env, hrtime, nextTick }), { getBuiltinModule });
