//! Bodies between hyper and ports. Neither direction holds more than a window of bytes, and a body that fails or is
//! cut short never looks complete to its reader.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Frame, SizeHint};
use solid_protocol::http::Body;
use solid_protocol::{Failure, Kind, Message, Payload, Port, STREAM_WINDOW_BYTES, StreamSender};

use crate::coding::Converter;

const CREDIT_STEP_BYTES: usize = STREAM_WINDOW_BYTES / 4;
const DRAIN_TIME: Duration = Duration::from_secs(30);

/// A body that a socket is delivering.
pub trait Incoming: hyper::body::Body<Data = Bytes> + Unpin + 'static {}
impl<T: hyper::body::Body<Data = Bytes> + Unpin + 'static> Incoming for T {}

/// What to do with the rest of a body that its reader has given up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    /// Read past it, so that a client that is still sending gets to see the response.
    Drain,
    HangUp,
}

/// Hands a body on whole if all of it has arrived, and as a stream otherwise. Never waits.
pub async fn receive(mut incoming: impl Incoming, unread: Unread) -> Body {
    if incoming.is_end_stream() {
        return Body::Whole(Payload::Text(String::new()));
    }
    let length_bytes = incoming.size_hint().exact();
    let first = poll_fn(|task| Poll::Ready(Pin::new(&mut incoming).poll_frame(task))).await;
    let first = match first {
        Poll::Ready(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
        Poll::Ready(Some(Err(_))) => return Body::Stream { port: Port::pair().0, length_bytes },
        Poll::Ready(None) | Poll::Pending => Bytes::new(),
    };
    if incoming.is_end_stream() {
        return Body::Whole(match str::from_utf8(&first) {
            Ok(text) => Payload::Text(text.to_owned()),
            Err(_) => Payload::Bytes(first),
        });
    }
    let (near, far) = Port::pair();
    tokio::task::spawn_local(pump(first, incoming, near, unread));
    Body::Stream { port: far, length_bytes }
}

async fn pump(first: Bytes, mut incoming: impl Incoming, port: Port, unread: Unread) {
    let mut sender = StreamSender::new(port);
    sender.send(first);
    while let Some(frame) = sender.with_credit(incoming.frame()).await {
        match frame {
            Some(Ok(frame)) => sender.send(frame.into_data().unwrap_or_default()),
            Some(Err(_)) => return sender.finish(Failure::disconnected()),
            None => return sender.finish(Message::new(Kind::End)),
        }
    }
    if unread == Unread::Drain {
        let _ = tokio::time::timeout(DRAIN_TIME, async { while let Some(Ok(_)) = incoming.frame().await {} }).await;
    }
}

/// A message's body, for hyper to write.
#[derive(Default)]
pub struct OutgoingBody {
    /// Received, and not yet given to hyper.
    ready: Bytes,
    /// Present until the stream ends.
    port: Option<Port>,
    length_bytes: Option<u64>,
    uncredited_bytes: usize,
    converter: Option<Box<dyn Converter>>,
    failure: Option<Failure>,
}

impl From<Body> for OutgoingBody {
    fn from(body: Body) -> Self {
        match body {
            Body::Whole(payload) => {
                let ready = payload.into_bytes();
                Self { length_bytes: Some(ready.len() as u64), ready, ..Self::default() }
            }
            Body::Stream { port, length_bytes } => Self { port: Some(port), length_bytes, ..Self::default() },
        }
    }
}

impl OutgoingBody {
    pub fn converted_by(self, converter: Box<dyn Converter>) -> Self {
        Self { converter: Some(converter), length_bytes: None, ..self }
    }

    fn poll_bytes(&mut self, task: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Failure>> {
        loop {
            if !self.ready.is_empty() {
                let Some(converter) = &mut self.converter else {
                    return Poll::Ready(Ok(Some(std::mem::take(&mut self.ready))));
                };
                let input = self.ready.split_to(self.ready.len().min(converter.step_bytes()));
                return Poll::Ready(converter.convert(&input).map(Some).map_err(Failure::error));
            }
            let Some(port) = &self.port else {
                let rest = self.converter.take().map(|converter| converter.end().map(Bytes::from));
                return Poll::Ready(rest.transpose().map_err(Failure::error));
            };
            if self.uncredited_bytes >= CREDIT_STEP_BYTES {
                let code = std::mem::take(&mut self.uncredited_bytes) as u32;
                port.send(Message { code, ..Message::new(Kind::Credit) });
            }
            let message = ready!(port.poll_receive(task));
            match message.kind {
                Kind::Data => self.ready = message.body.into_bytes(),
                Kind::End => self.port = None,
                _ => return Poll::Ready(Err(message.into())),
            }
            self.uncredited_bytes += self.ready.len();
        }
    }
}

impl hyper::body::Body for OutgoingBody {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        if let Some(failure) = self.failure.take() {
            return Poll::Ready(Some(Err(failure)));
        }
        match ready!(self.poll_bytes(task)) {
            Ok(bytes) => Poll::Ready(bytes.map(|bytes| Ok(Frame::data(bytes)))),
            Err(failure) => {
                // hyper drops what it has buffered when a body fails, so let it flush first.
                self.failure = Some(failure);
                tokio::pin! { let pause = tokio::task::yield_now(); }
                let _ = pause.poll(task);
                Poll::Pending
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_empty() && self.port.is_none() && self.converter.is_none() && self.failure.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        self.length_bytes.map_or_else(SizeHint::default, SizeHint::with_exact)
    }
}
