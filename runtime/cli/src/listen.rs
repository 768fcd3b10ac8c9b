//! Opens the listening sockets as `wrangler dev` does: a port that was asked for must be free, and the default one
//! gives way to the next.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::ops::RangeInclusive;

use crate::output::Problem;

const DEFAULT_PORTS: RangeInclusive<u16> = 8787..=8797;
const ANY_PORT_TRIES: usize = 8;

pub struct Listeners {
    pub sockets: Vec<TcpListener>,
    pub address: String,
}

/// For a flag that takes `[HOST:]PORT`.
pub fn host_and_port(text: &str) -> Result<(Option<String>, u16), &'static str> {
    let (host, port) = text.rsplit_once(':').map_or((None, text), |(host, port)| (Some(host.to_owned()), port));
    let port = port.parse().ok().filter(|_| host.as_deref() != Some(""));
    Ok((host, port.ok_or("write a port, or a host and a port such as 127.0.0.1:9000")?))
}

pub fn listen(ip: Option<&str>, port: Option<u16>) -> Result<Listeners, Problem> {
    listen_for("--port", ip, port, DEFAULT_PORTS)
}

/// `flag` is how the user chooses `port`. After `usual_ports` comes any free one.
pub fn listen_for(
    flag: &str,
    ip: Option<&str>,
    port: Option<u16>,
    usual_ports: impl IntoIterator<Item = u16>,
) -> Result<Listeners, Problem> {
    let host = match ip.unwrap_or("localhost") {
        "*" => "0.0.0.0",
        host => host.trim_matches(['[', ']']),
    };
    let any = [0; ANY_PORT_TRIES];
    let candidates = match port {
        None => usual_ports.into_iter().chain(any).collect(),
        Some(0) => any.to_vec(),
        Some(port) => vec![port],
    };
    let shown_host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    for candidate in candidates {
        match bind(host, candidate) {
            Ok((sockets, port)) => return Ok(Listeners { sockets, address: format!("{shown_host}:{port}") }),
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            Err(error) => return Err(Problem::new(format!("Cannot listen on {shown_host}:{candidate}: {error}"))),
        }
    }
    let port = port.unwrap_or_default();
    Err(Problem::new(format!("Address already in use ({shown_host}:{port}). Choose another port with {flag}.")))
}

fn bind(host: &str, port: u16) -> io::Result<(Vec<TcpListener>, u16)> {
    let is_localhost = host == "localhost";
    let first =
        if is_localhost { TcpListener::bind((Ipv4Addr::LOCALHOST, port)) } else { TcpListener::bind((host, port)) }?;
    let port = first.local_addr()?.port();
    let mut sockets = vec![first];
    // Clients resolve `localhost` to either address, so both must be ours, on a machine that has IPv6.
    if is_localhost {
        match TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
            Ok(second) => sockets.push(second),
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            Err(error) => tracing::debug!("Not listening on [::1]:{port}: {error}"),
        }
    }
    Ok((sockets, port))
}
