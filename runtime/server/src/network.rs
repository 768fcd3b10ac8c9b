//! Outbound `fetch`: one exchange for each message, over pooled connections. Closing the reply port cancels it.
//!
//! Redirects and `Content-Encoding` are left to the caller.

use std::error::Error;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_LENGTH, HOST, HeaderValue, TRANSFER_ENCODING};
use hyper::http::uri::Scheme;
use hyper::{HeaderMap, Method, Request};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use solid_protocol::http::{self, Body, Writer};
use solid_protocol::{Failure, Kind, Message, Payload};
use tokio::sync::OnceCell;

use crate::body::{self, OutgoingBody, Unread};
use crate::headers;
use crate::websocket::Offer;

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// Shorter than the five seconds after which many servers close an idle connection, which would race a new request.
const IDLE_TIME: Duration = Duration::from_secs(4);
const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 256;
const MAX_HEADERS: usize = 1000;

/// One thread's connections to other servers.
#[derive(Clone)]
pub struct Network(Rc<Clients>);

struct Clients {
    plain: Client<HttpConnector, OutgoingBody>,
    /// Made on first use, since reading the system's certificates would slow every start.
    secure: OnceCell<Client<HttpsConnector<HttpConnector>, OutgoingBody>>,
    tls: OnceCell<Arc<ClientConfig>>,
}

impl Default for Network {
    fn default() -> Self {
        Self::new()
    }
}

impl Network {
    pub fn new() -> Self {
        Self(Rc::new(Clients { plain: client(tcp_connector()), secure: OnceCell::new(), tls: OnceCell::new() }))
    }

    /// Takes a `Request` or `Connect` message. Must be called on a local executor.
    pub fn call(&self, mut message: Message) {
        let clients = self.0.clone();
        tokio::task::spawn_local(async move {
            if message.kind == Kind::Connect {
                Box::pin(crate::socket::serve(message, clients.tls())).await;
                return;
            }
            let head = std::mem::take(&mut message.head);
            let Some(http::Request { method, url, headers, body, reply }) = http::Request::read(&head, message) else {
                return;
            };
            let exchange = async {
                let mut request = to_request(method, url, headers::end_to_end(headers)?, body)?;
                let offer = Offer::make(headers, &mut request);
                clients.exchange(request, offer).await
            };
            let outcome = tokio::select! {
                outcome = exchange => outcome,
                _ = reply.receive() => return,
            };
            reply.finish(outcome.unwrap_or_else(Message::from));
        });
    }
}

fn to_request(method: &str, url: &str, mut headers: HeaderMap, body: Body) -> Result<Request<OutgoingBody>, Failure> {
    headers.remove(HOST);
    // A server behind Cloudflare refuses a request that brings this header.
    headers.remove(headers::CLIENT_IP);
    // Left to itself, hyper would not announce an empty body, and would drop a GET's stream.
    match &body {
        Body::Whole(Payload::None) if matches!(method, "GET" | "HEAD") => None,
        Body::Whole(payload) => headers.insert(CONTENT_LENGTH, payload.as_bytes().len().into()),
        Body::Stream { length_bytes: Some(length), .. } => headers.insert(CONTENT_LENGTH, (*length).into()),
        Body::Stream { .. } => headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked")),
    };
    let mut request = Request::new(body.into());
    *request.method_mut() = Method::from_bytes(method.as_bytes()).map_err(Failure::error)?;
    *request.uri_mut() =
        url.parse().map_err(|_| Failure::of_class("TypeError", format!("Fetch API cannot load: {url}")))?;
    *request.headers_mut() = headers;
    Ok(request)
}

impl Clients {
    async fn tls(&self) -> Result<Arc<ClientConfig>, Failure> {
        self.tls.get_or_try_init(async || tls_config().await.map(Arc::new)).await.cloned()
    }

    async fn exchange(&self, request: Request<OutgoingBody>, offer: Option<Offer>) -> Result<Message, Failure> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        if let Some(port) = request.uri().port_u16() {
            crate::devtools::refuse_own_port(port)?;
        }
        let response = if request.uri().scheme() == Some(&Scheme::HTTPS) {
            self.secure.get_or_try_init(secure_client).await?.request(request)
        } else {
            self.plain.request(request)
        };
        let mut response = response.await.map_err(|error| explain(&error, &host))?;
        let socket = match offer {
            Some(offer) => offer.conclude(&mut response).await?,
            None => None,
        };
        let (parts, incoming) = response.into_parts();
        let reason = match parts.extensions.get::<ReasonPhrase>() {
            Some(reason) => String::from_utf8_lossy(reason.as_bytes()),
            None => parts.status.canonical_reason().unwrap_or("").into(),
        };
        let mut writer = match socket {
            Some(socket) => Writer::upgrade(&reason, socket),
            None => Writer::response(parts.status.as_u16(), &reason, body::receive(incoming, Unread::HangUp).await),
        };
        parts.headers.iter().for_each(|(name, value)| headers::write(&mut writer, name, value));
        Ok(writer.finish())
    }
}

/// A connection that was refused or cut is workerd's retryable error. Anything else names its cause.
fn explain(error: &hyper_util::client::legacy::Error, host: &str) -> Failure {
    let causes = || std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    let root = causes().last().unwrap_or(error);
    if let Some(body_failure) = root.downcast_ref::<Failure>() {
        return body_failure.clone();
    }
    let is_lost = match root.downcast_ref::<io::Error>() {
        Some(error) => error.raw_os_error().is_some() || error.kind() == io::ErrorKind::UnexpectedEof,
        None => root.downcast_ref::<hyper::Error>().is_some_and(|error| !error.is_parse()),
    };
    if is_lost { Failure::disconnected() } else { Failure::error(format!("Cannot fetch from {host}: {root}")) }
}

fn tcp_connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIME));
    connector.enforce_http(false);
    connector
}

fn client<Connector: Connect + Clone>(connector: Connector) -> Client<Connector, OutgoingBody> {
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIME)
        .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST)
        .http1_max_headers(MAX_HEADERS)
        .http1_title_case_headers(true)
        .build(connector)
}

async fn secure_client() -> Result<Client<HttpsConnector<HttpConnector>, OutgoingBody>, Failure> {
    let tls = HttpsConnectorBuilder::new().with_tls_config(tls_config().await?).https_only().enable_http1();
    Ok(client(tls.wrap_connector(tcp_connector())))
}

async fn tls_config() -> Result<ClientConfig, Failure> {
    let roots = tokio::task::spawn_blocking(trusted_roots).await.map_err(Failure::error)??;
    Ok(ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(Failure::error)?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// The system's roots, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, and those in `NODE_EXTRA_CA_CERTS`.
fn trusted_roots() -> Result<RootCertStore, Failure> {
    let mut roots = RootCertStore::empty();
    let system = rustls_native_certs::load_native_certs();
    system.errors.iter().for_each(|error| tracing::warn!("Cannot read the system's certificates: {error}"));
    roots.add_parsable_certificates(system.certs);
    if let Some(path) = std::env::var_os("NODE_EXTRA_CA_CERTS").filter(|path| !path.is_empty()) {
        let extra = CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let unreadable = |error| format!("Cannot read NODE_EXTRA_CA_CERTS ({}): {error}", path.display());
        roots.add_parsable_certificates(extra.map_err(|error| Failure::error(unreadable(error)))?);
    }
    Ok(roots)
}
