// The `cloudflare:test` module.
import { findBuiltin } from "../../core/builtins.ts";
import { entrypointStub } from "../../worker/entrypoint-address.ts";

export const env = findBuiltin("cloudflare:workers")!.env;
export const SELF = entrypointStub({ name: "default", props: {} }, undefined, true);
