//! The one queue through which anything, on any thread, reaches a shard.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use solid_protocol::{Doorbell, Failure, Message};
use solid_storage::Image;

use super::{ContextId, Handle, ObjectCall, Shard};
use crate::durability::{Confirmations, JournalError, Writer};

pub(super) enum Mail {
    /// A port has a message, or a wakeup is due.
    Ring(Handle),
    WorkerCall {
        worker: usize,
        entrypoint: String,
        depth: u16,
        message: Message,
    },
    ObjectCall(ObjectCall),
    Loaded(ContextId, Result<Box<(Image, Writer)>, Failure>),
    Restored(Box<super::restore::Finished>),
    /// The oldest commit in flight of each of these contexts has settled.
    Settled(Vec<u64>, Result<(), Arc<JournalError>>),
    Errand(Box<dyn FnOnce(&mut Shard) + Send>),
}

#[derive(Default)]
pub(super) struct Inbox(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    mail: VecDeque<Mail>,
    sleeper: Option<Waker>,
}

impl Inbox {
    pub fn post(&self, mail: Mail) {
        let sleeper = {
            let mut queue = self.0.lock();
            queue.mail.push_back(mail);
            queue.sleeper.take()
        };
        if let Some(sleeper) = sleeper {
            sleeper.wake();
        }
    }

    /// Makes the shard start a pass, though there is no mail.
    pub fn nudge(&self) {
        self.post(Mail::Ring(0));
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().mail.is_empty()
    }

    /// Trades all waiting mail for an empty queue, so that neither side allocates.
    pub fn collect(&self, empty: &mut VecDeque<Mail>) {
        debug_assert!(empty.is_empty());
        std::mem::swap(&mut self.0.lock().mail, empty);
    }

    pub fn poll_mail(&self, task: &mut Context<'_>) -> Poll<()> {
        let mut queue = self.0.lock();
        if !queue.mail.is_empty() {
            return Poll::Ready(());
        }
        queue.sleeper = Some(task.waker().clone());
        Poll::Pending
    }
}

impl Doorbell for Inbox {
    fn ring(&self, token: u32) {
        self.post(Mail::Ring(token));
    }
}

impl Confirmations for Inbox {
    fn settled(&self, tokens: Vec<u64>, outcome: Result<(), Arc<JournalError>>) {
        self.post(Mail::Settled(tokens, outcome));
    }
}
