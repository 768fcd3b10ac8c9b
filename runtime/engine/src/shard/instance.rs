//! The state of an object that is in memory.

use std::time::Instant;

use solid_protocol::{Message, ObjectKey};
use solid_storage::{ImageHandle, ObjectStorage};

use super::alarm_schedule::AlarmRun;
use super::facets::FacetEdit;
use super::input_gate::InputGate;
use super::operator::OperatorLetter;
use super::output_gate::OutputGate;
use super::sending::Outgoing;
use super::{Handle, ObjectAddress};
use crate::durability::Writer;

/// What waits in an object's mailbox.
pub(super) enum Letter {
    /// With its depth.
    Call(Message, u16),
    Ring(Handle),
    Socket(Handle, Message),
    Alarm(AlarmRun),
    MailboxWake,
    /// No Workers code sees it.
    Operator(Box<OperatorLetter>),
}

pub(super) struct Store {
    pub storage: ObjectStorage,
    pub writer: Writer,
    /// In a cluster.
    pub cached_image: Option<ImageHandle>,
}

pub(super) struct Instance {
    pub address: ObjectAddress,
    /// Absent while the object is being loaded. Until then no letter is delivered.
    pub store: Option<Store>,
    pub constructed: bool,
    /// Whether a call or a socket's message has reached it.
    pub was_called: bool,
    pub mailbox: InputGate<Letter>,
    pub output: OutputGate<Outgoing>,
    /// Whether it is among the shard's `touched`.
    pub touched: bool,
    /// The alarm that is in the mailbox or being handled.
    pub alarm: Option<AlarmRun>,
    /// Whether a [`Letter::MailboxWake`] is in the mailbox.
    pub wake_is_waiting: bool,
    pub last_active: Instant,
    /// The facets that it has opened.
    pub facets: Vec<ObjectKey>,
    /// Carried out with the turn's commit.
    pub facet_edits: Vec<FacetEdit>,
}

impl Instance {
    pub fn new(address: ObjectAddress, now: Instant) -> Self {
        Self {
            address,
            store: None,
            constructed: false,
            was_called: false,
            mailbox: InputGate::default(),
            output: OutputGate::default(),
            touched: false,
            alarm: None,
            wake_is_waiting: false,
            last_active: now,
            facets: Vec::new(),
            facet_edits: Vec::new(),
        }
    }

    /// Whether no alarm, letter or commit is waiting or under way.
    pub fn is_idle(&self) -> bool {
        self.alarm.is_none() && self.mailbox.is_idle() && self.output.is_idle()
    }

    pub fn has_uncommitted_writes(&self) -> bool {
        let is_dirty = |store: &Store| store.storage.has_uncommitted_writes() || !self.facet_edits.is_empty();
        self.touched && self.store.as_ref().is_some_and(is_dirty)
    }
}
