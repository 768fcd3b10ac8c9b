//! An ordered two-way channel whose ends can travel inside messages.
//!
//! Messages wait in the channel, not with the receiver, so an end that moves takes its unread messages along. Every
//! end sees exactly one message marked `last`, even when its peer is simply dropped. A channel bounds only
//! WebSocket messages: all else that is spoken over it (one reply, or data against credit) supplies its own bound.

mod diversion;
mod label;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use self::diversion::{Diversion, Handover};
pub use self::diversion::{Diverted, Outlet, Tap};
use crate::{Kind, Message, websocket};

/// The room for messages that a drained queue keeps, so that a burst does not cost a long-lived port for good.
const KEPT_CAPACITY: usize = 64;

/// Rung once for each message that reaches a watched port.
pub trait Doorbell: Send + Sync {
    fn ring(&self, token: u32);
}

#[derive(Default)]
enum Reader {
    #[default]
    Absent,
    Task(Waker),
    Watcher(Arc<dyn Doorbell>, u32),
    Outlet(Diversion),
    Label(Box<dyn std::any::Any + Send>),
}

#[derive(Default)]
struct Inbound {
    messages: VecDeque<Message>,
    reader: Reader,
    /// Takes no more: its port is gone, or the last message is in.
    sealed: bool,
    /// Of the WebSocket messages among `messages`.
    backlog_bytes: usize,
    /// Waits for that to fall below the window.
    writer: Option<Waker>,
    /// See [`Sender::announce`].
    announced_bytes: usize,
}

impl Inbound {
    /// Queues the message, unless an outlet can have it at once.
    #[must_use]
    fn push(&mut self, message: Message) -> Option<Handover> {
        self.sealed = message.last;
        if let Reader::Outlet(diversion) = &mut self.reader
            && self.messages.is_empty()
            && diversion.admits_directly(&message)
        {
            self.announced_bytes = self.announced_bytes.saturating_sub(message.body.as_bytes().len());
            return Some(diversion.handover(message));
        }
        self.backlog_bytes += websocket::weight_bytes(&message);
        self.messages.push_back(message);
        if let Reader::Watcher(doorbell, token) = &self.reader {
            doorbell.ring(*token);
        } else if let Reader::Task(_) = self.reader
            && let Reader::Task(waker) = std::mem::take(&mut self.reader)
        {
            waker.wake();
        }
        None
    }

    fn pop(&mut self) -> Option<Message> {
        let message = self.messages.pop_front()?;
        self.backlog_bytes -= websocket::weight_bytes(&message);
        self.announced_bytes = self.announced_bytes.saturating_sub(message.body.as_bytes().len());
        if let Some(writer) = self.writer.take_if(|_| self.backlog_bytes < websocket::WINDOW_BYTES) {
            writer.wake();
        }
        if self.messages.is_empty() {
            self.messages.shrink_to(KEPT_CAPACITY);
        }
        Some(message)
    }
}

/// The right to send on a port. Dropping it closes nothing.
#[derive(Clone)]
pub struct Sender {
    channel: Arc<Mutex<[Inbound; 2]>>,
    side: usize,
}

impl Sender {
    /// Counts a message as buffered from now until the peer takes it, though it may be sent only later.
    pub fn announce(&self, message: &Message) {
        self.channel.lock()[1 - self.side].announced_bytes += message.body.as_bytes().len();
    }

    pub fn buffered_bytes(&self) -> usize {
        let peer = &self.channel.lock()[1 - self.side];
        if peer.sealed { 0 } else { peer.announced_bytes }
    }

    /// Ready while the peer has less than a window of WebSocket messages to read.
    pub fn poll_room(&self, task: &mut Context<'_>) -> Poll<()> {
        let peer = &mut self.channel.lock()[1 - self.side];
        if peer.backlog_bytes < websocket::WINDOW_BYTES {
            return Poll::Ready(());
        }
        peer.writer = Some(task.waker().clone());
        Poll::Pending
    }

    /// Queues a message for the peer, or drops it if the peer is gone.
    pub fn send(&self, message: Message) {
        let mut channel = self.channel.lock();
        let peer = &mut channel[1 - self.side];
        if peer.sealed {
            // Dropping the message closes the ports in it, which takes their locks.
            drop(channel);
            return;
        }
        if peer.backlog_bytes <= websocket::MAX_BACKLOG_BYTES || websocket::weight_bytes(&message) == 0 {
            if let Some(handover) = peer.push(message) {
                let is_sender_sealed = channel[self.side].sealed;
                drop(channel);
                handover.complete(is_sender_sealed);
            }
            return;
        }
        let unread = std::mem::take(&mut peer.messages);
        peer.backlog_bytes = 0;
        let handovers = channel.each_mut().map(|end| if end.sealed { None } else { end.push(websocket::overflow()) });
        drop(channel);
        handovers.into_iter().flatten().for_each(|handover| handover.complete(true));
        drop(unread);
    }
}

pub struct Port(Sender);

impl Port {
    pub fn pair() -> (Self, Self) {
        let channel = Arc::<Mutex<[Inbound; 2]>>::default();
        (Self(Sender { channel: channel.clone(), side: 0 }), Self(Sender { channel, side: 1 }))
    }

    pub fn sender(&self) -> &Sender {
        &self.0
    }

    /// See [`Sender::send`].
    pub fn send(&self, message: Message) {
        self.0.send(message);
    }

    /// Sends a final message and closes this end.
    pub fn finish(self, message: impl Into<Message>) {
        self.close(|| Message { last: true, ..message.into() });
    }

    /// Seals this end before its last word goes out, so that an outlet learns that no answer is wanted.
    fn close(&self, last: impl FnOnce() -> Message) {
        let (unread, peer_sealed) = {
            let mut channel = self.0.channel.lock();
            let unread = std::mem::replace(&mut channel[self.0.side], Inbound { sealed: true, ..Inbound::default() });
            (unread, channel[1 - self.0.side].sealed)
        };
        if !peer_sealed {
            self.send(last());
        }
        if let Some(writer) = unread.writer {
            writer.wake();
        }
    }

    /// Whether the next message says that the peer has failed.
    pub fn has_failed(&self) -> bool {
        self.next_kind() == Some(Kind::Throw)
    }

    pub fn next_kind(&self) -> Option<Kind> {
        self.0.channel.lock()[self.0.side].messages.front().map(|message| message.kind)
    }

    pub fn try_receive(&self) -> Option<Message> {
        self.0.channel.lock()[self.0.side].pop()
    }

    /// After the last message, yields [`Kind::Closed`] for ever.
    pub fn poll_receive(&self, task: &mut Context<'_>) -> Poll<Message> {
        let inbound = &mut self.0.channel.lock()[self.0.side];
        match inbound.pop() {
            Some(message) => Poll::Ready(message),
            None if inbound.sealed => Poll::Ready(closed()),
            None => {
                inbound.reader = Reader::Task(task.waker().clone());
                Poll::Pending
            }
        }
    }

    /// See [`Sender::poll_room`].
    pub fn poll_room(&self, task: &mut Context<'_>) -> Poll<()> {
        self.0.poll_room(task)
    }

    pub async fn receive(&self) -> Message {
        std::future::poll_fn(|task| self.poll_receive(task)).await
    }

    /// Rings `doorbell` for each message, those already waiting too.
    pub fn watch(&self, doorbell: Arc<dyn Doorbell>, token: u32) {
        let inbound = &mut self.0.channel.lock()[self.0.side];
        inbound.messages.iter().for_each(|_| doorbell.ring(token));
        inbound.reader = Reader::Watcher(doorbell, token);
    }

    pub fn unwatch(&self) {
        self.0.channel.lock()[self.0.side].reader = Reader::Absent;
    }
}

fn closed() -> Message {
    Message { last: true, ..Message::new(Kind::Closed) }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.close(closed);
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Port({:p}, {})", Arc::as_ptr(&self.0.channel), self.0.side)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(code: u32) -> Message {
        Message { code, ..Message::new(Kind::Data) }
    }

    fn drain(port: &Port) -> Vec<(Kind, u32, bool)> {
        std::iter::from_fn(|| port.try_receive()).map(|message| (message.kind, message.code, message.last)).collect()
    }

    #[derive(Default)]
    struct Rings(Mutex<Vec<u32>>);

    impl Doorbell for Rings {
        fn ring(&self, token: u32) {
            self.0.lock().push(token);
        }
    }

    #[test]
    fn a_dropped_peer_is_reported_after_its_messages() {
        let (near, far) = Port::pair();
        far.send(numbered(1));
        drop(far);
        assert_eq!(drain(&near), [(Kind::Data, 1, false), (Kind::Closed, 0, true)]);
    }

    #[test]
    fn nothing_follows_a_final_message() {
        let (near, far) = Port::pair();
        far.finish(numbered(1));
        assert_eq!(drain(&near), [(Kind::Data, 1, true)]);
    }

    #[test]
    fn a_port_in_an_undelivered_message_is_closed() {
        let ((near, far), (kept, sent)) = (Port::pair(), Port::pair());
        near.send(Message { ports: [sent].into_iter().collect(), ..numbered(1) });
        drop(far);
        assert_eq!(drain(&kept), [(Kind::Closed, 0, true)]);
    }

    #[test]
    fn a_watcher_hears_of_earlier_and_later_messages() {
        let ((near, far), rings) = (Port::pair(), Arc::new(Rings::default()));
        far.send(numbered(1));
        near.watch(rings.clone(), 7);
        far.send(numbered(2));
        near.unwatch();
        far.send(numbered(3));
        assert_eq!(*rings.0.lock(), [7, 7]);
        assert_eq!(drain(&near).len(), 3);
    }
}
