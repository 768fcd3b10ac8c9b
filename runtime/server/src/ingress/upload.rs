//! A request's body, which fails if it grows too large or arrives too slowly. Only a body that is waited for has a timer.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::StatusCode;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

use super::Limits;
use super::activity::{Activity, Exchange};
use super::request::Refusal;

pub const TOO_LARGE: Refusal = (StatusCode::PAYLOAD_TOO_LARGE, "The request's body is too large.");
const TOO_SLOW: Refusal = (StatusCode::REQUEST_TIMEOUT, "The request's body did not arrive in time.");
/// So a client that keeps up 100 bytes a second never runs out of time, and one that trickles does.
const TIME_EARNED_PER_BYTE: Duration = Duration::from_millis(10);

pub struct Upload {
    incoming: Incoming,
    bytes_left: u64,
    /// Only runs down while the body's reader is waiting for the client.
    time_left: Duration,
    max_time_left: Duration,
    give_up: Option<Pin<Box<Sleep>>>,
    activity: Rc<Activity>,
    request_number: u64,
}

impl Upload {
    pub fn new(incoming: Incoming, limits: &Limits, exchange: &Exchange) -> Self {
        Self {
            incoming,
            bytes_left: limits.body_bytes,
            time_left: limits.client_time,
            max_time_left: limits.client_time,
            give_up: None,
            activity: exchange.activity.clone(),
            request_number: exchange.number,
        }
    }

    pub fn is_announced_too_large(&self) -> bool {
        self.incoming.size_hint().lower() > self.bytes_left
    }

    fn refuse(&self, refusal: Refusal) -> Poll<Option<Result<Frame<Bytes>, ()>>> {
        self.activity.refuse_body(self.request_number, refusal);
        Poll::Ready(Some(Err(())))
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = ();

    fn poll_frame(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, ()>>> {
        let this = self.get_mut();
        let Poll::Ready(frame) = Pin::new(&mut this.incoming).poll_frame(task) else {
            ready!(this.give_up.get_or_insert_with(|| Box::pin(sleep(this.time_left))).as_mut().poll(task));
            return this.refuse(TOO_SLOW);
        };
        if let Some(give_up) = this.give_up.take() {
            this.time_left = give_up.deadline().saturating_duration_since(Instant::now());
        }
        if let Some(Ok(frame)) = &frame
            && let Some(data) = frame.data_ref()
        {
            let Some(bytes_left) = this.bytes_left.checked_sub(data.len() as u64) else {
                return this.refuse(TOO_LARGE);
            };
            this.bytes_left = bytes_left;
            this.time_left = this.max_time_left.min(this.time_left + TIME_EARNED_PER_BYTE * data.len() as u32);
        }
        Poll::Ready(frame.map(|frame| frame.map_err(drop)))
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}
