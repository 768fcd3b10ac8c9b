//! A WebSocket is a port that speaks [`Kind::SocketText`] and [`Kind::SocketBinary`], then [`Kind::SocketClose`]. Any
//! other end to it is a lost connection.
//!
//! `send()` cannot wait, so a socket has no credit. Its channel counts the unread bytes instead: a sender that can
//! wait does so at [`WINDOW_BYTES`], and one that cannot is cut off at [`MAX_BACKLOG_BYTES`].

use bytes::Bytes;

use crate::{Kind, Message, Payload};

pub const WINDOW_BYTES: usize = 256 * 1024;
/// Twice the largest message that a peer may send.
pub const MAX_BACKLOG_BYTES: usize = 64 * 1024 * 1024;
/// Stands for a close frame without a code.
pub const NO_STATUS: u16 = 1005;
/// About the size of a [`Message`]. It is fixed because nodes of different builds must agree on it.
const OVERHEAD_BYTES: usize = 128;
pub const GOING_AWAY: u16 = 1001;
const POLICY_VIOLATION: u16 = 1008;

/// Text travels as UTF-8, so that a broadcast shares one buffer.
pub fn data(kind: Kind, bytes: Bytes) -> Message {
    Message { body: Payload::Bytes(bytes), ..Message::new(kind) }
}

pub fn close(code: u16, reason: String) -> Message {
    Message { code: code.into(), head: reason, ..Message::new(Kind::SocketClose) }
}

/// What both ends get in place of a backlog that has passed its limit.
pub(crate) fn overflow() -> Message {
    let reason = format!("The reader is too slow: more than {} MiB of messages are waiting.", MAX_BACKLOG_BYTES >> 20);
    Message { last: true, ..close(POLICY_VIOLATION, reason) }
}

/// The memory that `message` adds to a backlog.
pub fn weight_bytes(message: &Message) -> usize {
    match message.kind {
        Kind::SocketText | Kind::SocketBinary => OVERHEAD_BYTES + message.body.as_bytes().len(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::task::{Context, Wake, Waker};

    use super::*;
    use crate::Port;

    #[derive(Default)]
    struct Woken(AtomicBool);

    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    #[test]
    fn a_sender_that_waits_for_room_is_woken_by_the_reader_or_its_departure() {
        for reader_leaves in [false, true] {
            let ((near, far), woken) = (Port::pair(), Arc::new(Woken::default()));
            let waker = Waker::from(woken.clone());
            near.send(data(Kind::SocketBinary, vec![0; WINDOW_BYTES].into()));
            assert!(near.poll_room(&mut Context::from_waker(&waker)).is_pending());
            if reader_leaves {
                drop(far)
            } else {
                drop(far.try_receive())
            }
            assert!(woken.0.load(Ordering::Relaxed));
            assert!(near.poll_room(&mut Context::from_waker(&waker)).is_ready());
        }
    }

    #[test]
    fn a_backlog_past_the_limit_closes_both_ends() {
        let ((near, far), half) = (Port::pair(), Bytes::from(vec![0; MAX_BACKLOG_BYTES / 2]));
        (0..4).for_each(|_| near.send(data(Kind::SocketBinary, half.clone())));
        for port in [near, far] {
            let heard: Vec<_> = std::iter::from_fn(|| port.try_receive()).map(|m| (m.kind, m.code, m.last)).collect();
            assert_eq!(heard, [(Kind::SocketClose, 1008, true)]);
        }
    }

    #[test]
    fn a_reader_that_keeps_up_is_never_cut_off() {
        let ((near, far), half) = (Port::pair(), Bytes::from(vec![0; MAX_BACKLOG_BYTES / 2]));
        for _ in 0..10 {
            near.send(data(Kind::SocketBinary, half.clone()));
            assert_eq!(far.try_receive().unwrap().kind, Kind::SocketBinary);
        }
    }
}
