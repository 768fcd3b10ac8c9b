//! A shard's loop: collect the mail, run its turns, submit their commits, sleep.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use solid_protocol::{Message, NamespaceId};

use super::guest::Program;
use super::guests::Guests;
use super::handover::{Work, code_updated};
use super::{Guest, Limits, Node, Recipe, Shard};
use crate::clock;

/// Bounds how long a hung request lingers, and how late an alarm is after the wall clock has jumped.
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_millis(200);
const BACKLOG_RECHECK: Duration = Duration::from_millis(2);
/// A call to an object on the same thread and its reply take a pass each. After this many, sockets get their turn.
const PASSES_PER_WAKE: usize = 4;

/// A Worker's code, and its classes.
pub type WorkerGuest = (Box<dyn Guest>, Vec<NamespaceId>);

/// Belongs to one thread, whose tokio runtime must be a local one.
pub struct Scheduler {
    shard: Rc<RefCell<Shard>>,
    guests: RefCell<Guests>,
}

impl Scheduler {
    /// `network` takes the calls that Workers code makes to the outside.
    pub fn new(node: &Arc<Node>, thread: usize, network: impl Fn(Message) + 'static) -> Self {
        let mut shard = Shard::new(node.clone(), thread, Box::new(network));
        shard.adopt_own_notes(&node.durability.own_object_notes());
        shard.schedule_own(&node.durability.alarms());
        node.watchdog.watch(&shard.meter, &shard.inbox, Limits::DEFAULT_CPU_TIME);
        Self { shard: Rc::new(RefCell::new(shard)), guests: RefCell::default() }
    }

    /// For a guest to call back into.
    pub fn shard(&self) -> Rc<RefCell<Shard>> {
        self.shard.clone()
    }

    /// Runs `workers` from now on. Objects are reset; requests under way finish on the code that they began with.
    pub fn install(&self, workers: Vec<WorkerGuest>) {
        self.shard.borrow_mut().reset_all(&code_updated());
        self.install_gradually(workers);
    }

    /// Like [`Self::install`], but each object first gets a few seconds to finish what it is doing.
    pub fn install_gradually(&self, workers: Vec<WorkerGuest>) {
        let mut shard = self.shard.borrow_mut();
        let cpu_limit = workers.iter().map(|(guest, _)| guest.cpu_limit()).min().unwrap_or(Limits::DEFAULT_CPU_TIME);
        shard.assets = workers.iter().map(|(guest, _)| guest.assets()).collect();
        shard.namespaces.retain(|_, program| *program == Program::Builtin);
        for (index, (guest, namespaces)) in workers.into_iter().enumerate() {
            let program = Program::Worker(index);
            *shard.generations.entry(program).or_default() += 1;
            shard.namespaces.extend(namespaces.into_iter().map(|namespace| (namespace, program)));
            self.guests.borrow_mut().add_current(shard.current_guest(program), guest);
        }
        shard.forget_traced_classes();
        shard.begin_handovers();
        shard.forgive_crashes();
        shard.retry_parked_alarms();
        shard.inbox.nudge();
        shard.node.watchdog.watch(&shard.meter, &shard.inbox, cpu_limit);
    }

    /// Has the objects of `namespaces` run on a guest that is made when one is first needed.
    pub fn set_builtin_classes(&self, recipe: Recipe, namespaces: impl IntoIterator<Item = NamespaceId>) {
        let namespaces = namespaces.into_iter().map(|namespace| (namespace, Program::Builtin));
        self.shard.borrow_mut().namespaces.extend(namespaces);
        self.guests.borrow_mut().set_recipe(Program::Builtin, recipe);
    }

    /// The most that stopping now would cut short.
    pub fn work(&self) -> Work {
        let shard = self.shard.borrow();
        if !shard.node.objects_with_unsettled_notes().is_empty() {
            return Work::Answering;
        }
        shard.contexts.keys().map(|id| shard.work_of(*id)).max().unwrap_or(Work::None)
    }

    /// Leaves alarms that have not begun to the next process.
    pub fn start_no_more_alarms(&self) {
        self.shard.borrow_mut().starts_alarms = false;
    }

    /// Runs until it is dropped, which is only ever between passes, with every commit submitted. Mail waits until a
    /// guest is installed.
    pub async fn run(&self) -> ! {
        let inbox = self.shard.borrow().inbox.clone();
        let mut next_housekeeping = Instant::now() + HOUSEKEEPING_INTERVAL;
        let mut timer = pin!(tokio::time::sleep_until(next_housekeeping.into()));
        while !self.guests.borrow().has_code() {
            tokio::time::sleep(BACKLOG_RECHECK).await;
        }
        loop {
            for _ in 0..PASSES_PER_WAKE {
                if !self.run_pass() {
                    break;
                }
            }
            self.shard.borrow_mut().usage.finish_lap();
            let now = self.shard.borrow().pass_started_really;
            if now >= next_housekeeping {
                next_housekeeping = now + HOUSEKEEPING_INTERVAL;
                self.keep_house();
            }
            let wake_at = self.shard.borrow().next_deadline(next_housekeeping).into();
            if wake_at < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(wake_at);
            }
            let mut yielded = false;
            std::future::poll_fn(|task| {
                let ready = inbox.poll_mail(task).is_ready() || timer.as_mut().poll(task).is_ready();
                if ready && !std::mem::replace(&mut yielded, true) {
                    task.waker().wake_by_ref();
                    return Poll::Pending;
                }
                yielded = true;
                if ready { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        }
    }

    /// Returns whether there was anything to do.
    fn run_pass(&self) -> bool {
        let had_work = self.shard.borrow_mut().begin_pass();
        let mut guests = self.guests.borrow_mut();
        loop {
            let Some(turn) = self.shard.borrow_mut().next_turn() else { break };
            guests.run_turn(&self.shard, turn);
            let mut shard = self.shard.borrow_mut();
            shard.commit_touched();
            shard.finish_counting_turn();
            shard.end_traced_turn();
        }
        guests.do_chores(&self.shard);
        let mut shard = self.shard.borrow_mut();
        shard.commit_touched();
        shard.end_traced_turn();
        shard.complete_test_evictions();
        shard.submit_commits();
        shard.report_if_settled();
        had_work
    }

    fn keep_house(&self) {
        let mut shard = self.shard.borrow_mut();
        shard.evict_idle();
        shard.cancel_hung_requests();
        shard.keep_usage();
        shard.inbox.nudge();
        drop(shard);
        self.guests.borrow_mut().drop_unused(&self.shard);
    }
}

impl Shard {
    fn begin_pass(&mut self) -> bool {
        self.pass_started_really = Instant::now();
        self.pass_started = clock::at(self.pass_started_really);
        self.usage.lap(self.pass_started_really);
        self.inbox.collect(&mut self.mail);
        self.ring_due_timers();
        self.complete_handovers();
        self.resume_deferred_calls();
        self.resume_deferred_sockets();
        match self.shuffle {
            Some(_) => self.shuffle_mail(),
            None => self.post_due_alarms(),
        }
        !self.mail.is_empty() || !self.unblocked.is_empty()
    }

    fn next_deadline(&self, latest: Instant) -> Instant {
        let latest = self.shuffle_deadline().map_or(latest, |due| due.min(latest));
        let timer = self.timers.first().map(|(due, _)| due.saturating_duration_since(self.pass_started));
        let backlog = (!self.deferred.is_empty() || !self.handovers.is_empty() || self.hibernation.has_deferred())
            .then_some(BACKLOG_RECHECK);
        let alarm = self.alarms.next_due_ms().filter(|_| self.starts_alarms).map(|due_ms| {
            let soonest = if self.node.durability.backlogged() { BACKLOG_RECHECK } else { Duration::ZERO };
            Duration::from_millis((due_ms - clock::now_ms()).max(0) as u64).clamp(soonest, HOUSEKEEPING_INTERVAL)
        });
        // Waiting brings nothing closer on a clock that a test has stopped.
        let due = timer.into_iter().chain(alarm).filter(|wait| wait.is_zero() || clock::stops() == 0);
        due.chain(backlog).map(|wait| self.pass_started_really + wait).fold(latest, Instant::min)
    }
}
