// `process`, in the form that the Worker's date and flags give it.
import { findBuiltin } from "../../core/builtins.ts";
import { flags } from "../../core/flags.ts";
import { isUnderTest } from "../../worker/settings.ts";
import { loadScript, requireNodeModule } from "../loader.ts";
import { env } from "./env.ts";
import { exit } from "./exit.ts";
import { nextTick, platform } from "./for-packages.ts";

function getBuiltinModule(name: string): unknown {
  return requireNodeModule(`${name}`.replace(/^node:/, "")) ?? findBuiltin(name);
}

const features = Object.freeze({
  cached_builtins: true,
  debug: false,
  inspector: false,
  ipv6: true,
  openssl_is_boringssl: true,
  require_module: false,
  tls: true,
  tls_alpn: true,
  tls_ocsp: true,
  tls_sni: true,
  typescript: false,
  uv: true,
});

const basics = { env, exit, features, getBuiltinModule, nextTick, platform };

// Wrangler uses unenv's until workerd can take a Node stream as a body. Vitest builds without Wrangler.
const isFromWrangler = flags.nodejs_compat_v2 && !isUnderTest();
const isFromUnenv = isFromWrangler && !(flags.enable_nodejs_process_v2 && flags.fetch_iterable_type_support);
const script = isFromUnenv ? "from-unenv" : flags.enable_nodejs_process_v2 ? "full" : undefined;

export default script === undefined
  ? basics
  : loadScript<{ makeProcess(members: typeof basics): object }>(`node/process/${script}.ts`).makeProcess(basics);
