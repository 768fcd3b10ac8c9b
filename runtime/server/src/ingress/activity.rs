//! Notices a connection that waits too long for its client. Requests only count here, and set no timer: each
//! connection looks at its counts now and then.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use hyper::{Response, Version};
use solid_protocol::Failure;

use super::Limits;
use super::request::Refusal;
use super::socket::Traffic;
use crate::body::OutgoingBody;

/// So a limit is enforced up to half of it late.
const LOOKS_PER_LIMIT: u32 = 4;
/// hyper's HTTP/2 takes a frame of any size at once, which would hide a client that never reads it.
const MAX_HTTP2_FRAME_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Activity {
    pub traffic: Arc<Traffic>,
    requests_begun: Cell<u64>,
    requests_open: Cell<u32>,
    /// Responses that hyper has stopped asking for more of, as when an HTTP/2 client gives no credit.
    responses_held_up: Cell<u32>,
    is_http2: Cell<bool>,
    /// Why the body of the request with this number was cut off.
    refused_body: Cell<Option<(u64, Refusal)>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Head,
    Reader,
    NextRequest,
}

impl Activity {
    /// Resolves once the connection has been in one wait for longer than `limits` allow.
    pub async fn overdue(&self, limits: &Limits) -> Wait {
        let interval = limits.client_time.min(limits.idle_time) / LOOKS_PER_LIMIT;
        let (mut last_seen, mut waited) = ((self.wait(), self.requests_begun.get()), Duration::ZERO);
        loop {
            tokio::time::sleep(interval).await;
            let seen @ (wait, _) = (self.wait(), self.requests_begun.get());
            let has_moved = self.traffic.has_written.swap(false, Relaxed) || seen != last_seen;
            (last_seen, waited) = (seen, if has_moved { Duration::ZERO } else { waited + interval });
            match wait {
                Some(wait @ Wait::NextRequest) if waited >= limits.idle_time => return wait,
                Some(wait @ (Wait::Head | Wait::Reader)) if waited >= limits.client_time => return wait,
                _ => {}
            }
        }
    }

    /// Nothing while it is the Worker that keeps the connection waiting.
    fn wait(&self) -> Option<Wait> {
        let has_begun_head = !self.is_http2.get() && self.traffic.has_read_since_writing.load(Relaxed);
        match self.requests_open.get() {
            0 if has_begun_head || self.requests_begun.get() == 0 => Some(Wait::Head),
            0 => Some(Wait::NextRequest),
            _ => (self.responses_held_up.get() > 0).then_some(Wait::Reader),
        }
    }

    pub fn refuse_body(&self, request_number: u64, refusal: Refusal) {
        self.refused_body.set(Some((request_number, refusal)));
    }
}

/// Counts a request as open, from its head to the end of its response.
pub struct Exchange {
    pub activity: Rc<Activity>,
    pub number: u64,
    is_held_up: bool,
}

impl Exchange {
    pub fn begin(activity: &Rc<Activity>, version: Version) -> Self {
        activity.requests_begun.update(|count| count + 1);
        activity.requests_open.update(|count| count + 1);
        activity.is_http2.set(version == Version::HTTP_2);
        Self { activity: activity.clone(), number: activity.requests_begun.get(), is_held_up: false }
    }

    pub fn body_refusal(&self) -> Option<Refusal> {
        self.activity.refused_body.get().filter(|(number, _)| *number == self.number).map(|(_, refusal)| refusal)
    }

    pub fn respond(mut self, response: Response<OutgoingBody>) -> Response<CountedBody> {
        self.set_held_up(true);
        response.map(|body| CountedBody { body, rest: Bytes::new(), exchange: self })
    }

    fn set_held_up(&mut self, is_held_up: bool) {
        let was_held_up = std::mem::replace(&mut self.is_held_up, is_held_up);
        self.activity.responses_held_up.update(|count| count + u32::from(is_held_up) - u32::from(was_held_up));
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.set_held_up(false);
        self.activity.requests_open.update(|count| count - 1);
    }
}

pub struct CountedBody {
    body: OutgoingBody,
    /// What is left of the body's last frame.
    rest: Bytes,
    exchange: Exchange,
}

impl Body for CountedBody {
    type Data = Bytes;
    type Error = Failure;

    fn poll_frame(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Failure>>> {
        if self.rest.is_empty() {
            let frame = Pin::new(&mut self.body).poll_frame(task);
            self.exchange.set_held_up(frame.is_ready());
            match frame {
                Poll::Ready(Some(Ok(frame))) if self.exchange.activity.is_http2.get() => {
                    self.rest = frame.into_data().unwrap_or_default();
                }
                _ => return frame,
            }
        }
        let length = self.rest.len().min(MAX_HTTP2_FRAME_BYTES);
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
