//! The flags that say how `serve` treats its clients.

use std::net::IpAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::value_parser;
use ipnet::IpNet;
use solid_server::{Edge, Limits, ServeOptions, Tls};

use crate::output::Problem;

const MAX_DEFAULT_CONNECTIONS: u64 = 100_000;
const DAY_SECONDS: u64 = 24 * 60 * 60;

#[derive(clap::Args)]
#[command(next_help_heading = "Clients")]
pub struct HttpArguments {
    /// Speak HTTPS, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Believe X-Forwarded-For and X-Forwarded-Proto from these addresses or networks
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    trusted_proxy: Vec<IpNet>,
    /// How many connections may be open [default: 3/4 of the limit on open files, up to 100000]
    #[arg(long, value_name = "N")]
    max_connections: Option<NonZero<usize>>,
    /// How many headers an HTTP/1 request may have
    #[arg(long, value_name = "N", default_value_t = Limits::HEADERS_ON_STACK as u16, value_parser = value_parser!(u16).range(1..=10_000))]
    max_headers: u16,
    /// How large a request's body may be
    #[arg(long, value_name = "BYTES", default_value_t = 512 * 1024 * 1024)]
    max_body_bytes: u64,
    /// How long a client may take over a request's head, and pause in sending or reading
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u64).range(1..=DAY_SECONDS))]
    client_timeout: u64,
    /// How long a connection is kept between requests
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::USUAL_IDLE_TIME.as_secs(), value_parser = value_parser!(u64).range(1..=DAY_SECONDS))]
    idle_timeout: u64,
    /// How long work under way may go on after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = value_parser!(u64).range(..=DAY_SECONDS))]
    shutdown_timeout: u64,
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.parse().or_else(|_| text.parse().map(|ip: IpAddr| ip.to_canonical().into()));
    network.map_err(|_| "expected an address such as 127.0.0.1, or a network such as 10.0.0.0/8")
}

impl HttpArguments {
    pub fn serve_options(self) -> Result<ServeOptions, Problem> {
        let tls = self.tls_cert.zip(self.tls_key).map(|(chain, key)| Tls::read(chain, key)).transpose()?;
        // The rest is left for objects' files and outbound connections.
        let default_connections = (rlimit::Resource::NOFILE.get_soft()? / 4 * 3).min(MAX_DEFAULT_CONNECTIONS);
        Ok(ServeOptions {
            log_requests: false,
            show_errors: false,
            map_stack: None,
            edge: Edge::Real { trusted_proxies: self.trusted_proxy },
            tls: tls.map(Arc::new),
            limits: Limits {
                connections: self.max_connections.map_or(default_connections as usize, NonZero::get),
                headers: self.max_headers.into(),
                body_bytes: self.max_body_bytes,
                client_time: Duration::from_secs(self.client_timeout),
                idle_time: Duration::from_secs(self.idle_timeout),
            },
            shutdown_grace: Duration::from_secs(self.shutdown_timeout),
        })
    }
}
