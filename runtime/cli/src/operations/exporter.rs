//! Sends batches of spans to the collector, from a thread of its own. One that cannot be sent is dropped and counted.

use std::error::Error;
use std::io::{Read, Write};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use reqwest::blocking::Client;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::redirect::Policy;
use solid_telemetry::{Loss, Record, Tracer, otlp};

use super::otel_settings::OtelSettings;
use crate::output::Problem;

const RETRIES: u32 = 4;
/// It doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// OTLP allows no other to be tried again.
const PASSING_STATUSES: [u16; 4] = [429, 502, 503, 504];
const MAX_RESPONSE_BYTES: u64 = 64 * 1024;
const FLUSH_TIME: Duration = Duration::from_secs(3);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// Dropping it gives the spans that wait a few seconds to be sent.
pub struct Exporter {
    tracer: &'static Tracer,
    finished: mpsc::Receiver<()>,
}

struct Courier {
    tracer: &'static Tracer,
    client: Client,
    settings: OtelSettings,
    last_warning: Option<Instant>,
}

struct Fault {
    cause: String,
    /// The least time to wait before the next try, if there may be one.
    retry_after: Option<Duration>,
}

/// Without the URL, which may hold a key.
fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl Exporter {
    pub fn start(settings: OtelSettings, propagates: bool) -> Result<Self, Problem> {
        let mut headers = settings.headers.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(settings.compresses.then(|| (CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
        // A redirect would take the headers, which hold keys, to a host that nobody named.
        let builder = Client::builder().redirect(Policy::none()).timeout(settings.timeout);
        let builder = builder.user_agent(concat!("solid-workerd/", env!("CARGO_PKG_VERSION"))).default_headers(headers);
        let builder = if settings.url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
        let client =
            builder.build().map_err(|error| Problem::new(format!("Cannot export traces: {}", explain(error))))?;

        tracing::info!("Sending traces to {}", settings.url.origin().ascii_serialization());
        let tracer = Tracer::start(settings.sampler, settings.batching, propagates);
        let (finish, finished) = mpsc::channel();
        thread::Builder::new().name("traces".into()).spawn(move || {
            Courier { tracer, client, settings, last_warning: None }.run();
            _ = finish.send(());
        })?;
        Ok(Self { tracer, finished })
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.tracer.close();
        if self.finished.recv_timeout(FLUSH_TIME).is_err() {
            tracing::warn!("The collector is slow, so the last spans are dropped.");
        }
    }
}

impl Courier {
    fn run(mut self) {
        let mut known_overflow = 0;
        while let Some(batch) = self.tracer.next_batch() {
            let (lost, cause) = match self.deliver(&batch) {
                Ok(rejected) => (rejected.min(batch.len()), "the collector rejected some".into()),
                Err(fault) => (batch.len(), fault.cause),
            };
            self.tracer.count_exported(batch.len() - lost);
            self.tracer.count_lost(Loss::ExportFailed, lost);
            let overflow = self.tracer.lost(Loss::QueueFull);
            if lost > 0 {
                self.warn(&cause);
            } else if std::mem::replace(&mut known_overflow, overflow) < overflow {
                self.warn("they come faster than they can be sent. Sample fewer, with OTEL_TRACES_SAMPLER");
            }
        }
    }

    fn warn(&mut self, cause: &str) {
        if self.last_warning.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            self.last_warning = Some(Instant::now());
            tracing::warn!("Spans were dropped: {cause}.");
        }
    }

    /// Returns how many the collector rejected.
    fn deliver(&self, batch: &[Record]) -> Result<usize, Fault> {
        let mut body = otlp::export_request(&self.settings.resource, batch);
        if self.settings.compresses {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            body = encoder.write_all(&body).and_then(|()| encoder.finish()).expect("a vector takes any bytes");
        }
        let mut outcome = self.post(body.clone());
        for retry in 0..RETRIES {
            let Err(Fault { retry_after: Some(least), .. }) = outcome else { break };
            let pause = (FIRST_PAUSE * (1 << retry)).mul_f64(1.0 + fastrand::f64() / 4.0);
            if !self.tracer.pause(pause.max(least).min(MAX_PAUSE)) {
                // The server is stopping, so this is the last chance.
                return self.post(body);
            }
            outcome = self.post(body.clone());
        }
        outcome
    }

    fn post(&self, body: Vec<u8>) -> Result<usize, Fault> {
        let sent = self.client.post(self.settings.url.clone()).body(body).send();
        let response = sent.map_err(|error| Fault { cause: explain(error), retry_after: Some(Duration::ZERO) })?;
        let status = response.status();
        if !status.is_success() {
            let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let may_pass = PASSING_STATUSES.contains(&status.as_u16());
            let retry_after = may_pass.then(|| Duration::from_secs(seconds.unwrap_or(0)));
            return Err(Fault { cause: format!("the collector answered {status}"), retry_after });
        }
        let mut answer = Vec::new();
        // The spans have arrived, whatever becomes of the answer.
        _ = response.take(MAX_RESPONSE_BYTES).read_to_end(&mut answer);
        Ok(otlp::rejected_spans(&answer))
    }
}
