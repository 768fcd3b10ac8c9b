//! One thread's share of the requests and objects.
//!
//! A *context* is one Worker request or one object instance, and owns its ports and timers. Whatever arrives for it
//! is delivered as a *turn*: one event, then every microtask, then a commit of each object that was written to.
//! For an object, events first pass its input gate, and all that it sends waits in its output gate until the writes
//! before it are durable. If a write fails, the object is reset and those that wait on it get the error instead.

mod alarm_runs;
mod alarm_schedule;
mod assets;
mod commits;
mod delivery;
mod eviction;
mod facets;
mod guest;
mod guests;
mod handles;
mod handover;
mod hibernation;
mod inbox;
mod input_gate;
mod instance;
mod limits;
mod mailbox_wakes;
mod meter;
mod node;
mod objects;
pub mod operator;
mod output_gate;
mod requests;
mod resets;
mod restore;
mod runaways;
mod scheduler;
mod sending;
mod shuffle;
mod tenancy;
mod test_clock;
mod test_controls;
mod test_faults;
mod test_storage_stack;
mod traces;
pub mod usage;
mod vitals;
mod wake_schedule;
mod watchdog;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use solid_protocol::{Message, NamespaceId, ObjectKey, Partition, Ports};

use crate::durability::Entry;
use alarm_schedule::AlarmSchedule;
pub use assets::Assets;
pub use guest::{Delivery, Event, Guest, Recipe};
use guest::{Program, Turn};
pub use handles::Purpose;
use handles::{Context, Slot};
use handover::Handovers;
pub use handover::Work;
use hibernation::Hibernation;
pub use hibernation::{HeldSocket, SocketSettings};
use inbox::{Inbox, Mail};
pub use limits::Limits;
pub use meter::{Excess, Meter};
pub use node::{Node, ObjectAddress, ObjectCall, Router};
pub use objects::overloaded;
use output_gate::OutputGate;
use requests::Request;
use resets::ResetLog;
pub use restore::{RestoreError, RestoreTarget};
use runaways::Running;
pub use scheduler::{Scheduler, WorkerGuest};
use sending::Outgoing;
pub use sending::{Service, Target, refuse};
pub use tenancy::Survey;
pub use test_controls::TestCommand;
use test_controls::TestControls;
pub use test_faults::CommitFault;
pub use vitals::Pulse;

/// Contexts, ports, timers and critical sections are numbered from one sequence, in which 0 is never used.
pub type ContextId = u32;
pub type Handle = u32;
/// A critical section, or 0 for none.
pub type SectionId = u32;

pub struct Shard {
    node: Arc<Node>,
    inbox: Arc<Inbox>,
    network: Box<dyn Fn(Message)>,
    /// Those of each Worker's current code.
    assets: Vec<Option<Arc<dyn Assets>>>,
    /// For each program, the generation that new contexts run.
    generations: FxHashMap<Program, u32>,
    /// The classes that can run here.
    namespaces: FxHashMap<NamespaceId, Program>,

    last_number: u32,
    contexts: FxHashMap<ContextId, Context>,
    slots: FxHashMap<Handle, Slot>,
    timers: BTreeSet<(Instant, Handle)>,
    /// Ports that JavaScript has handed over for its next message.
    attached: Ports,

    requests: FxHashMap<ContextId, Request>,
    objects: FxHashMap<ObjectKey, ContextId>,
    /// The instance that each facet was opened by, for as long as that one lives.
    facet_parents: FxHashMap<ObjectKey, ContextId>,
    hibernation: Hibernation,
    resets: ResetLog,
    restores: restore::Restores,
    /// Objects that are still running on replaced code.
    handovers: Handovers,
    alarms: AlarmSchedule,
    starts_alarms: bool,
    /// Alarms that came due while the Worker did not have their class, or they or their partition were held.
    parked_alarms: Vec<ObjectKey>,
    /// Partitions that may be about to move to another node.
    held_partitions: Arc<FxHashSet<Partition>>,
    /// The term of the lease that its objects were loaded in.
    term: u64,
    /// Only in a test host.
    test_controls: Option<Box<TestControls>>,
    /// Only while traces are exported.
    traces: Option<Box<traces::Traces>>,

    meter: Arc<Meter>,
    running: Running,
    usage: usage::Usage,
    /// The weight of the calls that contexts here await replies to.
    calls_in_flight_bytes: usize,
    /// With no more objects than this, another search for idle ones is not worth its cost.
    crowded_at: usize,

    /// When the current pass over the mail began, by the clock that Workers code sees and by the system's.
    pass_started: Instant,
    pass_started_really: Instant,
    mail: VecDeque<Mail>,
    /// Turns that pass no gate.
    notices: VecDeque<Turn>,
    /// Objects whose input gates may have something to let through.
    unblocked: VecDeque<ContextId>,
    /// Calls held back while the journal is too far behind.
    deferred: VecDeque<ObjectCall>,
    /// Only under `solid-workerd test --shuffle`.
    shuffle: Option<Box<shuffle::Shuffle>>,

    /// Objects whose storage the current turn has used.
    touched: Vec<ContextId>,
    unsubmitted: Vec<Entry>,
    /// The output gates of instances that were reset while commits of theirs were in flight.
    flushing: FxHashMap<ContextId, OutputGate<Outgoing>>,
}

impl Shard {
    fn new(node: Arc<Node>, thread: usize, network: Box<dyn Fn(Message)>) -> Self {
        Self {
            inbox: node.inbox(thread).clone(),
            node,
            network,
            assets: Vec::new(),
            generations: FxHashMap::default(),
            namespaces: FxHashMap::default(),
            last_number: 0,
            contexts: FxHashMap::default(),
            slots: FxHashMap::default(),
            timers: BTreeSet::new(),
            attached: Ports::new(),
            requests: FxHashMap::default(),
            objects: FxHashMap::default(),
            facet_parents: FxHashMap::default(),
            hibernation: Hibernation::default(),
            resets: ResetLog::default(),
            restores: restore::Restores::default(),
            handovers: Handovers::default(),
            alarms: AlarmSchedule::default(),
            starts_alarms: true,
            parked_alarms: Vec::new(),
            held_partitions: Arc::default(),
            term: 0,
            test_controls: None,
            traces: traces::Traces::if_exported(),
            meter: Arc::default(),
            running: Running::default(),
            usage: usage::Usage::new(thread),
            calls_in_flight_bytes: 0,
            crowded_at: 0,
            pass_started: crate::clock::now(),
            pass_started_really: Instant::now(),
            mail: VecDeque::new(),
            notices: VecDeque::new(),
            unblocked: VecDeque::new(),
            deferred: VecDeque::new(),
            shuffle: None,
            touched: Vec::new(),
            unsubmitted: Vec::new(),
            flushing: FxHashMap::default(),
        }
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    pub fn meter(&self) -> &Arc<Meter> {
        &self.meter
    }
}
