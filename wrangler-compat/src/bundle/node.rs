//! How imports of Node's built-in modules are bundled. The runtime provides the modules themselves.

use crate::Manifest;

/// The built-in modules that may be named without `node:`.
const BUILT_INS: &str = "_http_agent _http_client _http_common _http_incoming _http_outgoing _http_server \
    _stream_duplex _stream_passthrough _stream_readable _stream_transform _stream_wrap _stream_writable _tls_common \
    _tls_wrap assert assert/strict async_hooks buffer child_process cluster console constants crypto dgram \
    diagnostics_channel dns dns/promises domain events fs fs/promises http http2 https inspector inspector/promises \
    module net os path path/posix path/win32 perf_hooks process punycode querystring readline readline/promises repl \
    stream stream/consumers stream/promises stream/web string_decoder sys timers timers/promises tls trace_events tty \
    url util util/types v8 vm wasi worker_threads zlib";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeCompat {
    Off,
    /// `node:async_hooks` alone.
    AsyncLocalStorage,
    /// `import` of names that start with `node:`.
    V1,
    /// Bare names and `require` too.
    V2,
}

impl NodeCompat {
    pub fn of(manifest: &Manifest) -> Self {
        let has = |flag| manifest.has_flag(flag);
        let since = |date: &str| manifest.compatibility_date.as_str() >= date;
        let by_default = since("2026-08-04");
        let v1 = has("nodejs_compat") || (by_default && !has("no_nodejs_compat"));
        if has("nodejs_compat_v2") || (!has("no_nodejs_compat_v2") && (by_default || (v1 && since("2024-09-23")))) {
            Self::V2
        } else if v1 {
            Self::V1
        } else if has("nodejs_als") {
            Self::AsyncLocalStorage
        } else {
            Self::Off
        }
    }
}

pub fn is_bare_built_in(specifier: &str) -> bool {
    BUILT_INS.split(' ').any(|name| name == specifier)
}

/// What `require("node:x")` gives: an ES module cannot require, so this one imports.
pub fn required_built_in(specifier: &str) -> String {
    format!("import builtIn from {}; module.exports = builtIn;", serde_json::Value::from(specifier))
}

/// Wrangler replaces the packages that give Node a web API with the runtime's own. This is their source.
pub fn package_replacement(specifier: &str) -> Option<&'static str> {
    match specifier {
        "node-fetch" | "node-fetch-native" | "cross-fetch" => Some(include_str!("fetch-package.cjs")),
        "whatwg-url" | "whatwg-url/webidl2js-wrapper" => Some("module.exports = { URL, URLSearchParams };"),
        "node-fetch-native/polyfill" | "cross-fetch/polyfill" | "isomorphic-fetch" => {
            Some("module.exports = (...args) => fetch(...args);")
        }
        _ => None,
    }
}
