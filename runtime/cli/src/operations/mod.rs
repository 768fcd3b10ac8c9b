//! What `dev` and `serve` tell an operator, when asked to: metrics and health on a listener of their own, and traces.

mod exporter;
mod figures;
mod health;
mod otel_settings;
mod process;

use std::sync::{Arc, Weak};

use http::header::{ALLOW, CACHE_CONTROL};
use http::{HeaderValue, Method, StatusCode};
use solid_server::plain::{self, Request, Response};
use solid_telemetry::{Meters, Scrape};

use self::exporter::Exporter;
use self::figures::Figures;
use self::health::Health;
use self::otel_settings::OtelSettings;
use crate::listen::{host_and_port, listen_for};
use crate::output::Problem;
use crate::server::Server;

const TEXT: &str = "text/plain; charset=utf-8";

#[derive(clap::Args)]
pub struct OperationsArguments {
    /// Serve /metrics, /healthz and /readyz at this address [default host: localhost]
    #[arg(long, help_heading = HEADING, value_name = "[HOST:]PORT", value_parser = host_and_port)]
    metrics: Option<(Option<String>, u16)>,
    /// Send traces to this OpenTelemetry collector, as OTLP over HTTP [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, help_heading = HEADING, value_name = "URL")]
    traces: Option<String>,
    /// Add a `traceparent` header to each traced fetch() that has none
    #[arg(long, help_heading = HEADING)]
    propagate_traces: bool,
}

const HEADING: &str = "Operations";

/// Dropping it sends the spans that still wait.
pub struct Operations {
    listener: Option<Arc<Listener>>,
    _exporter: Option<Exporter>,
}

struct Listener {
    health: Health,
    figures: Figures,
}

impl OperationsArguments {
    /// For before the server starts, so that probes are answered while it recovers its state.
    pub fn start(&self, worker_name: &str) -> Result<Operations, Problem> {
        let settings = OtelSettings::read(self.traces.as_deref(), worker_name)?;
        let exporter = settings.map(|settings| Exporter::start(settings, self.propagate_traces)).transpose()?;
        if self.propagate_traces && exporter.is_none() {
            tracing::warn!("--propagate-traces does nothing, because no traces are exported.");
        }
        let listener = self.metrics.as_ref().map(|(host, port)| Listener::open(host.as_deref(), *port)).transpose()?;
        Ok(Operations { listener, _exporter: exporter })
    }
}

impl Operations {
    /// For once its code is loaded. The server is not kept alive, since one that fails must leave its cluster.
    pub fn watch(&self, server: &Arc<Server>) -> Result<(), Problem> {
        let server: Weak<Server> = Arc::downgrade(server);
        Ok(self.listener.as_ref().map_or(Ok(()), |listener| listener.health.watch(server))?)
    }
}

impl Listener {
    fn open(host: Option<&str>, port: u16) -> Result<Arc<Self>, Problem> {
        let listeners = listen_for("--metrics", host, Some(port), port..=port)?;
        let listener = Arc::new(Self { health: Health::default(), figures: Figures::new(Meters::start()) });
        let answering = listener.clone();
        plain::serve("metrics", listeners.sockets, move |request| answering.clone().answer(request))?;
        tracing::info!("Metrics and health are on http://{}", listeners.address);
        Ok(listener)
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let verdict = |verdict: Result<(), String>| match verdict {
            Ok(()) => plain::reply(StatusCode::OK, TEXT, "ok\n"),
            Err(reason) => plain::reply(StatusCode::SERVICE_UNAVAILABLE, TEXT, reason + "\n"),
        };
        let mut response = match request.uri().path() {
            _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
                let mut refusal = plain::reply(StatusCode::METHOD_NOT_ALLOWED, TEXT, "Use GET.\n");
                refusal.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
                refusal
            }
            "/healthz" => verdict(self.health.liveness()),
            "/readyz" => verdict(self.health.readiness()),
            "/metrics" => plain::reply(StatusCode::OK, Scrape::CONTENT_TYPE, self.figures.scrape(&self.health).await),
            _ => plain::reply(StatusCode::NOT_FOUND, TEXT, "There are /metrics, /healthz and /readyz.\n"),
        };
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response
    }
}
