//! The writing end of a byte stream. It gets no further ahead of its reader than a window and one piece.

use std::future::{poll_fn, ready};
use std::pin::pin;
use std::task::Poll;

use bytes::Bytes;

use crate::{Kind, Message, Payload, Port, STREAM_WINDOW_BYTES};

/// If it is dropped unfinished, the reader sees the stream break.
pub struct StreamSender {
    port: Port,
    credit_bytes: i64,
}

impl StreamSender {
    pub fn new(port: Port) -> Self {
        Self { port, credit_bytes: STREAM_WINDOW_BYTES as i64 }
    }

    /// False once the reader has gone.
    #[must_use]
    pub async fn wait_for_credit(&mut self) -> bool {
        self.with_credit(ready(())).await.is_some()
    }

    /// Waits for credit, then for `source`. `None` as soon as the reader has gone, however long `source` takes.
    pub async fn with_credit<T>(&mut self, source: impl Future<Output = T>) -> Option<T> {
        let mut source = pin!(source);
        poll_fn(|task| {
            while let Poll::Ready(message) = self.port.poll_receive(task) {
                match message.kind {
                    Kind::Credit => self.credit_bytes += i64::from(message.code),
                    _ => return Poll::Ready(None),
                }
            }
            if self.credit_bytes > 0 { source.as_mut().poll(task).map(Some) } else { Poll::Pending }
        })
        .await
    }

    /// Never waits. A piece may be larger than the credit that is left.
    pub fn send(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.credit_bytes -= piece.len() as i64;
            self.port.send(Message { body: Payload::Bytes(piece), ..Message::new(Kind::Data) });
        }
    }

    /// `last` is a [`Kind::End`] or a failure.
    pub fn finish(self, last: impl Into<Message>) {
        self.port.finish(last);
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;
    use std::task::{Context, Waker};

    use super::*;

    fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
        pin!(future).poll(&mut Context::from_waker(Waker::noop()))
    }

    #[test]
    fn an_overdrawn_window_is_paid_back_before_the_source_is_read() {
        let (near, far) = Port::pair();
        let mut sender = StreamSender::new(near);
        sender.send(vec![0; STREAM_WINDOW_BYTES + 10].into());
        far.send(Message { code: 10, ..Message::new(Kind::Credit) });
        assert_eq!(poll_once(sender.with_credit(ready(7))), Poll::Pending);
        far.send(Message { code: 1, ..Message::new(Kind::Credit) });
        assert_eq!(poll_once(sender.with_credit(ready(7))), Poll::Ready(Some(7)));
    }

    #[test]
    fn a_reader_that_goes_ends_the_wait_for_a_silent_source() {
        let (near, far) = Port::pair();
        let mut sender = StreamSender::new(near);
        assert_eq!(poll_once(sender.with_credit(pending::<()>())), Poll::Pending);
        drop(far);
        assert_eq!(poll_once(sender.with_credit(pending::<()>())), Poll::Ready(None));
    }
}
