//! Every key that Wrangler knows, grouped by how `env` sections treat it.

/// Allowed only at the top level.
pub const TOP_LEVEL: &[&str] = &[
    "$schema",
    "addresses",
    "alias",
    "data_blobs",
    "dependencies_instrumentation",
    "dev",
    "env",
    "keep_vars",
    "pages_build_output_dir",
    "send_metrics",
    "site",
    "text_blobs",
    "wasm_modules",
    // Written by build tools.
    "configPath",
    "definedEnvironments",
    "targetEnvironment",
    "topLevelName",
    "userConfigPath",
    // Removed from Wrangler.
    "legacy_env",
];

/// An environment takes these from the top level unless it sets them.
pub const INHERITED: &[&str] = &[
    "access",
    "account_id",
    "assets",
    "base_dir",
    "build",
    "cache",
    "compatibility_date",
    "compatibility_flags",
    "compliance_region",
    "exports",
    "find_additional_modules",
    "first_party_worker",
    "jsx_factory",
    "jsx_fragment",
    "keep_names",
    "limits",
    "logfwdr",
    "logpush",
    "main",
    "migrations",
    "minify",
    "name",
    "no_bundle",
    "observability",
    "placement",
    "preserve_file_names",
    "preview_urls",
    "previews",
    "python_modules",
    "route",
    "routes",
    "rules",
    "triggers",
    "tsconfig",
    "upload_source_maps",
    "workers_dev",
    // Removed from Wrangler.
    "node_compat",
    "usage_model",
    "zone_id",
];

/// Each environment sets these for itself, as it does the bindings of [`UNSUPPORTED_BINDINGS`].
pub const PER_ENVIRONMENT: &[&str] = &[
    "analytics_engine_datasets",
    "cloudchamber",
    "connect",
    "containers",
    "d1_databases",
    "define",
    "durable_objects",
    "kv_namespaces",
    "r2_buckets",
    "ratelimits",
    "queues",
    "secrets",
    "services",
    "streaming_tail_consumers",
    "tail_consumers",
    "unsafe",
    "vars",
    "workflows",
    "version_metadata",
];

/// Where a key's value holds the names of its bindings.
#[derive(Clone, Copy)]
pub enum Shape {
    /// `{ "binding": "NAME" }`
    Single,
    /// The same, but useful without a binding too.
    Optional,
    /// `[{ <key>: "NAME" }]`
    List(&'static str),
    /// `{ <first key>: [{ <second key>: "NAME" }] }`
    Nested(&'static str, &'static str),
}

const LIST: Shape = Shape::List("binding");

/// The bindings that the runtime lacks: key, shape, and name for people.
pub const UNSUPPORTED_BINDINGS: &[(&str, Shape, &str)] = &[
    ("agent_memory", LIST, "Agent Memory"),
    ("ai", Shape::Single, "Workers AI"),
    ("ai_search", LIST, "AI Search instance"),
    ("ai_search_namespaces", LIST, "AI Search namespace"),
    ("analytics", Shape::Single, "Analytics"),
    ("artifacts", LIST, "Artifacts"),
    ("browser", Shape::Single, "Browser"),
    ("dispatch_namespaces", LIST, "Dispatch namespace"),
    ("federated_credentials", LIST, "Federated credential"),
    ("flagship", LIST, "Flagship"),
    ("hyperdrive", LIST, "Hyperdrive"),
    ("images", Shape::Optional, "Images"),
    ("k2", LIST, "K2 stream"),
    ("logfwdr", Shape::Nested("bindings", "name"), "Log forwarder"),
    ("media", Shape::Single, "Media"),
    ("mtls_certificates", LIST, "mTLS certificate"),
    ("oidc_tokens", LIST, "OIDC token"),
    ("otlp", Shape::Single, "OTLP"),
    ("pipelines", LIST, "Pipeline"),
    ("realtimekit", LIST, "RealtimeKit"),
    ("secrets_store_secrets", LIST, "Secrets Store secret"),
    ("send_email", Shape::List("name"), "Send email"),
    ("stream", Shape::Single, "Stream"),
    ("unsafe_hello_world", LIST, "Hello World"),
    ("vectorize", LIST, "Vectorize index"),
    ("vpc_networks", LIST, "VPC network"),
    ("vpc_services", LIST, "VPC service"),
    ("worker_loaders", LIST, "Worker loader"),
];

/// Settings that would change what the Worker does: key, inner key, and what does not happen here.
pub const UNSUPPORTED_FEATURES: &[(&str, Option<&str>, &str)] = &[
    ("access", Some("dev"), "requests carry no Access identity"),
    ("connect", None, "TCP and UDP ports are not opened"),
    ("containers", None, "containers are not started"),
    ("limits", Some("subrequests"), "subrequests are not counted"),
    ("site", None, "Workers Sites files are not served"),
    ("streaming_tail_consumers", None, "tail Workers are not called"),
    ("tail_consumers", None, "tail Workers are not called"),
    ("triggers", Some("events"), "event triggers do not run"),
];

/// The keys that an `env` section may have.
pub fn of_an_environment() -> Vec<&'static str> {
    let bindings = UNSUPPORTED_BINDINGS.iter().map(|(key, ..)| key);
    INHERITED.iter().chain(PER_ENVIRONMENT).chain(bindings).copied().collect()
}
