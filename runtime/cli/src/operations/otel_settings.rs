//! Reads OpenTelemetry's standard variables. A value that cannot be honoured stops the start, and no error repeats one
//! that may hold a secret.

use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use solid_telemetry::{Batching, Sampler};

use crate::output::Problem;

const SAMPLERS: &str = "always_on, always_off or traceidratio, or one of them after parentbased_";

pub struct OtelSettings {
    pub url: Url,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub compresses: bool,
    pub resource: Map<String, Value>,
    pub sampler: Sampler,
    pub batching: Batching,
}

/// One that is set and not empty.
struct Variable {
    name: String,
    value: String,
}

fn variable(name: &str) -> Option<Variable> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then(|| Variable { name: name.into(), value })
}

fn exporter_variable(setting: &str) -> Option<Variable> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

impl Variable {
    fn is(&self, word: &str) -> bool {
        self.value.eq_ignore_ascii_case(word)
    }

    fn refusal(&self, wanted: &str) -> Problem {
        Problem::new(format!("{} is \"{}\", and solid-workerd takes only {wanted}.", self.name, self.value))
    }

    fn number<Number: FromStr>(&self, wanted: &str, is_allowed: impl Fn(&Number) -> bool) -> Result<Number, Problem> {
        self.value.parse().ok().filter(is_allowed).ok_or_else(|| self.refusal(wanted))
    }

    fn pairs(&self) -> Result<Vec<(String, String)>, Problem> {
        let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
        let pair = |entry: &str| entry.split_once('=').map(|(key, value)| (decoded(key), decoded(value)));
        let pairs: Option<_> = self.value.split(',').filter(|entry| !entry.trim().is_empty()).map(pair).collect();
        pairs.ok_or_else(|| Problem::new(format!("{} must be a list such as key=value,other=value.", self.name)))
    }
}

fn positive(variable: Option<Variable>, default: u32) -> Result<u32, Problem> {
    variable.map_or(Ok(default), |it| it.number("a whole number above 0", |number| *number > 0))
}

impl OtelSettings {
    /// `None` if no collector is named, or traces are switched off.
    pub fn read(flag: Option<&str>, worker_name: &str) -> Result<Option<Self>, Problem> {
        let exporter = variable("OTEL_TRACES_EXPORTER");
        if variable("OTEL_SDK_DISABLED").is_some_and(|it| it.is("true"))
            || exporter.as_ref().is_some_and(|it| it.is("none"))
        {
            return Ok(None);
        }
        let Some(url) = url(flag)? else { return Ok(None) };
        if let Some(exporter) = exporter.filter(|it| !it.is("otlp")) {
            return Err(exporter.refusal("otlp or none"));
        }
        if let Some(protocol) = exporter_variable("PROTOCOL").filter(|it| !it.is("http/json")) {
            return Err(protocol.refusal(
                "http/json, which collectors take on port 4318. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json, or \
                 OTEL_TRACES_EXPORTER=none for no traces",
            ));
        }
        let of_tls = ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"].into_iter().find_map(exporter_variable);
        if let Some(Variable { name, .. }) = of_tls {
            return Err(Problem::new(format!(
                "{name} is not supported. The collector is checked against the system's roots."
            )));
        }
        let compresses = match exporter_variable("COMPRESSION").filter(|it| !it.is("none")) {
            Some(compression) if !compression.is("gzip") => return Err(compression.refusal("gzip or none")),
            compression => compression.is_some(),
        };
        let batching = Batching {
            queue_spans: positive(variable("OTEL_BSP_MAX_QUEUE_SIZE"), 8192)? as usize,
            batch_spans: positive(variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), 512)? as usize,
            delay: Duration::from_millis(positive(variable("OTEL_BSP_SCHEDULE_DELAY"), 1000)?.into()),
        };
        let timeout = Duration::from_millis(positive(exporter_variable("TIMEOUT"), 10_000)?.into());
        let (headers, resource, sampler) = (headers()?, resource(worker_name)?, sampler()?);
        Ok(Some(Self { url, headers, timeout, compresses, resource, sampler, batching }))
    }
}

fn url(flag: Option<&str>) -> Result<Option<Url>, Problem> {
    const PATH: &str = "/v1/traces";
    let flag = flag.map(|value| Variable { name: "--traces".into(), value: value.into() });
    let Some(Variable { name, value }) = flag.or_else(|| exporter_variable("ENDPOINT")) else { return Ok(None) };
    let url = Url::parse(&value).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut url = url.ok_or_else(|| Problem::new(format!("{name} must be a URL such as http://localhost:4318.")))?;
    // The variable for traces alone is used as it is.
    if name == "OTEL_EXPORTER_OTLP_ENDPOINT" || name == "--traces" && !url.path().ends_with(PATH) {
        let path = format!("{}{PATH}", url.path().trim_end_matches('/'));
        url.set_path(&path);
    }
    Ok(Some(url))
}

fn headers() -> Result<HeaderMap, Problem> {
    let Some(list) = exporter_variable("HEADERS") else { return Ok(HeaderMap::new()) };
    let header =
        |(name, value): (String, String)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let headers: Option<_> = list.pairs()?.into_iter().map(header).collect();
    headers.ok_or_else(|| Problem::new(format!("{} has a name or a value that no HTTP header can have.", list.name)))
}

fn resource(worker_name: &str) -> Result<Map<String, Value>, Problem> {
    let own = [
        ("service.name", worker_name.to_owned()),
        ("service.instance.id", uuid::Uuid::new_v4().to_string()),
        ("process.runtime.name", "solid-workerd".into()),
        ("process.runtime.version", env!("CARGO_PKG_VERSION").into()),
    ];
    let given = variable("OTEL_RESOURCE_ATTRIBUTES").map_or(Ok(Vec::new()), |it| it.pairs())?;
    let service = variable("OTEL_SERVICE_NAME").map(|it| ("service.name".to_owned(), it.value));
    let all = own.into_iter().map(|(key, value)| (key.to_owned(), value)).chain(given).chain(service);
    Ok(all.map(|(key, value)| (key, value.into())).collect())
}

fn sampler() -> Result<Sampler, Problem> {
    let Some(sampler) = variable("OTEL_TRACES_SAMPLER") else {
        return Ok(Sampler { ratio: 1.0, follows_parent: true });
    };
    let name = sampler.value.to_ascii_lowercase();
    let of_roots = name.strip_prefix("parentbased_");
    let ratio = match (of_roots.unwrap_or(&name), variable("OTEL_TRACES_SAMPLER_ARG")) {
        ("always_on", _) | ("traceidratio", None) => 1.0,
        ("always_off", _) => 0.0,
        ("traceidratio", Some(ratio)) => ratio.number("a number from 0 to 1", |it: &f64| (0.0..=1.0).contains(it))?,
        _ => return Err(sampler.refusal(SAMPLERS)),
    };
    Ok(Sampler { ratio, follows_parent: of_roots.is_some() })
}
