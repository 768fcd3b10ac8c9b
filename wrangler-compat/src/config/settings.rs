//! The small settings, and the ones that are refused or have no effect here.

use super::{environment::Environment, keys};
use crate::{DevSettings, Limits, Topic};

/// The date of the matching workerd release, which Wrangler uses when a project has none.
const DEFAULT_COMPATIBILITY_DATE: &str = "2026-12-08";

pub fn compatibility_date(environment: &Environment) -> String {
    let Some(field) = environment.get("compatibility_date") else {
        environment
            .top
            .field
            .warn(format!("There is no \"compatibility_date\", so {DEFAULT_COMPATIBILITY_DATE} is used"))
            .with_help("Set one, so that an upgrade cannot change how the Worker behaves.");
        return DEFAULT_COMPATIBILITY_DATE.to_owned();
    };
    let date = field.string().and_then(|text| match text.parse() {
        Ok(toml::value::Datetime { date: Some(_), time: None, .. }) => Some(text),
        _ => field.expected("a date written as YYYY-MM-DD"),
    });
    if date.is_some_and(|date| date > DEFAULT_COMPATIBILITY_DATE) {
        field.warn(format!("This release knows Cloudflare's changes up to {DEFAULT_COMPATIBILITY_DATE} only"));
    }
    date.unwrap_or(DEFAULT_COMPATIBILITY_DATE).to_owned()
}

pub fn compatibility_flags(environment: &Environment) -> Vec<String> {
    let mut flags = indexmap::IndexSet::new();
    for field in environment.list("compatibility_flags") {
        let Some(flag) = field.name() else { continue };
        let opposite = match (flag.strip_prefix("no_"), flag.strip_prefix("enable_"), flag.strip_prefix("disable_")) {
            (Some(feature), ..) => feature.to_owned(),
            (_, Some(feature), _) => format!("disable_{feature}"),
            (.., Some(feature)) => format!("enable_{feature}"),
            _ => format!("no_{flag}"),
        };
        if flags.contains(&opposite) {
            field.error(format!("The compatibility flags \"{opposite}\" and \"{flag}\" contradict each other"));
        }
        flags.insert(flag.to_owned());
    }
    flags.into_iter().collect()
}

pub fn dev(environment: &Environment) -> DevSettings {
    let known = [
        "ip",
        "port",
        "local_protocol",
        "upstream_protocol",
        "host",
        "inspector_ip",
        "inspector_port",
        "enable_containers",
        "container_engine",
        "generate_types",
    ];
    let Some(dev) = environment.get("dev").and_then(|field| field.table_of(&known)) else {
        return DevSettings::default();
    };
    if let Some(field) = dev.get("local_protocol")
        && field.one_of(&[("http", false), ("https", true)]) == Some(true)
    {
        field.warn("\"dev.local_protocol\" is not supported: the server speaks plain HTTP");
    }
    if let Some(field) = dev.get("host") {
        field.warn("\"dev.host\" is not supported: request URLs keep the host that the client sent");
    }
    DevSettings {
        ip: dev.get("ip").and_then(|field| field.name()).map(str::to_owned),
        port: dev.get("port").and_then(|field| field.whole_number(u16::MAX.into())?.try_into().ok()),
        // Most runs do not use these, so a mistake in them stops none.
        inspector_ip: dev.get("inspector_ip").and_then(|field| serde_json::from_value(field.json()?).ok()),
        inspector_port: dev.get("inspector_port").and_then(|field| serde_json::from_value(field.json()?).ok()),
    }
}

pub fn limits(environment: &Environment) -> Limits {
    let limits = environment.get("limits").and_then(|field| field.table_of(&["cpu_ms", "subrequests"]));
    Limits { cpu_ms: limits.and_then(|limits| limits.get("cpu_ms")?.whole_number(u32::MAX)).map(u64::from) }
}

pub fn container_classes(environment: &Environment) -> Vec<String> {
    let containers = environment.list("containers");
    containers.iter().filter_map(|field| Some(field.table()?.get("class_name")?.name()?.to_owned())).collect()
}

pub fn report_unsupported(environment: &Environment) {
    for &(key, inner_key, consequence) in keys::UNSUPPORTED_FEATURES {
        let field = environment.get(key).filter(|field| !field.is_empty());
        let field = field.and_then(|field| inner_key.map_or(Some(field.clone()), |key| field.table()?.get(key)));
        if let Some(field) = field.filter(|field| !field.is_empty()) {
            field
                .warn(format!("\"{}\" is not supported: {consequence}", field.path))
                .about(Topic::UnsupportedSetting { key });
        }
    }
    for key in ["wasm_modules", "text_blobs", "data_blobs"] {
        if let Some(field) = environment.get(key).filter(|field| !field.is_empty()) {
            field
                .error(format!("\"{key}\" cannot be used with a module Worker"))
                .with_help("Import the file in the code, with an entry in \"rules\" if its extension needs one.");
        }
    }
    if let Some(field) = environment.get("node_compat") {
        field
            .error("\"node_compat\" was removed in Wrangler 4")
            .with_help("Add \"nodejs_compat\" to \"compatibility_flags\" instead.");
    }
    if let Some(field) = environment.get("legacy_env").filter(|field| field.boolean() == Some(false)) {
        field.error("Service environments (\"legacy_env\": false) were removed from Wrangler");
    }
}
