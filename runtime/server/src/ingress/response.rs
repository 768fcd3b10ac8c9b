//! A Worker's reply, as the client gets it.

use hyper::body::Body as _;
use hyper::ext::ReasonPhrase;
use hyper::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, SEC_WEBSOCKET_VERSION, X_CONTENT_TYPE_OPTIONS,
};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use solid_protocol::http::{self, Body};
use solid_protocol::{Failure, Kind, Message, Payload, Port};
use tokio::sync::watch;

use super::ServeOptions;
use crate::body::OutgoingBody;
use crate::coding::Coding;
use crate::{headers, websocket};

pub fn from_message(
    mut message: Message,
    is_head: bool,
    accept_encoding: &str,
) -> Result<Response<OutgoingBody>, Failure> {
    if message.kind != Kind::Response {
        return Err(message.into());
    }
    let head = std::mem::take(&mut message.head);
    let reply = http::Response::read(&head, message).ok_or_else(|| Failure::error("The response is malformed."))?;
    let status = StatusCode::from_u16(reply.status).map_err(Failure::error)?;
    let mut headers = headers::end_to_end(reply.headers)?;
    let mut body = OutgoingBody::from(reply.body);

    // These describe a body that they do not carry, so only the Worker knows its length.
    if (is_head || status == StatusCode::NOT_MODIFIED) && body.is_end_stream() {
        let length = reply.headers.iter().find(|(name, _)| *name == "content-length");
        headers.extend(length.and_then(|(_, length)| length.parse::<u64>().ok()).map(|n| (CONTENT_LENGTH, n.into())));
    }

    if let Some(coding) = headers.get(CONTENT_ENCODING).and_then(|name| Coding::named(name.as_bytes())) {
        if !coding.is_accepted_by(accept_encoding) {
            headers.remove(CONTENT_ENCODING);
            if !reply.encoding_pending && !body.is_end_stream() {
                body = body.converted_by(coding.decoder());
            }
        } else if reply.encoding_pending {
            body = body.converted_by(coding.encoder());
        }
    }

    // hyper leaves the body out by itself only in HTTP/1.
    if is_head && !body.is_end_stream() {
        headers.extend(body.size_hint().exact().map(|length| (CONTENT_LENGTH, length.into())));
        body = OutgoingBody::default();
    }

    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    if !reply.reason.is_empty()
        && let Ok(reason) = ReasonPhrase::try_from(reply.reason.as_bytes())
    {
        response.extensions_mut().insert(reason);
    }
    Ok(response)
}

pub fn upgrade(
    request: &mut Parts,
    mut response: Response<OutgoingBody>,
    port: Port,
    stop: watch::Receiver<bool>,
) -> Response<OutgoingBody> {
    if let Err((status, why)) = websocket::accept(request, response.headers_mut(), port, stop) {
        response = plain(status, format!("ERROR: {why}"));
        response.headers_mut().insert(SEC_WEBSOCKET_VERSION, websocket::VERSION);
    }
    response
}

pub fn from_failure(failure: &Failure, options: &ServeOptions) -> Response<OutgoingBody> {
    // JavaScript has logged what it threw itself.
    if failure.flags & Failure::REMOTE == 0 {
        tracing::error!("{failure}");
    }
    let trace = match &failure.value {
        Payload::Text(stack) => stack,
        _ => &failure.description,
    };
    let text = match &options.map_stack {
        _ if !options.show_errors => "Internal Server Error".into(),
        Some(map_stack) => map_stack(trace),
        None => trace.clone(),
    };
    plain(StatusCode::INTERNAL_SERVER_ERROR, text)
}

pub fn plain(status: StatusCode, text: String) -> Response<OutgoingBody> {
    let mut response = Response::new(Body::Whole(Payload::Text(text)).into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain;charset=UTF-8"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
