//! `solid-workerd test --shuffle`: delivers a shard's mail in an order that a seed picks from the legal ones.
//!
//! It stands between the inbox and the gates, which therefore hold as ever. A pass gets one piece of mail, and the next
//! is chosen only when every commit and load has finished. The clock stands still, and is moved from here. So no choice
//! depends on how long anything takes.

mod notes;
mod order;
mod time;

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use rustc_hash::FxHashMap;
use solid_protocol::{Kind, NamespaceId, ObjectKey};

use self::notes::Notes;
use self::order::{Next, Order};
use self::time::Time;
use super::guest::Program;
use super::handles::Resource;
use super::inbox::Mail;
use super::{ContextId, Handle, ObjectAddress, Shard};
use crate::clock;

/// Evictions hide the races that need state in memory, so some tests get none.
const EVICTION_CHANCES: [f64; 4] = [0.0, 0.125, 0.5, 1.0];

/// What keeps its order.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Lane {
    /// By its stamp.
    Stub(ObjectKey, u64),
    /// All that reaches a built-in object, and the calls to a facet.
    Object(ObjectKey),
    Entrypoint(usize, String),
    Port(Handle),
    Timers(ContextId),
    Alarms,
}

enum Pending {
    /// With a number that counts arrivals.
    Mail(Mail, u64),
    DueAlarms,
}

struct Met {
    /// Unlike its id, this is the same in every run.
    rank: usize,
    latest_call: u64,
}

pub(super) struct Shuffle {
    /// The request that the tests run in.
    tests: ContextId,
    driver: Handle,
    is_paused: bool,
    /// Waits for commits and loads to finish.
    unsorted: Vec<Mail>,
    /// Goes first and draws nothing from the seed, since it may differ from run to run.
    direct: VecDeque<Mail>,
    order: Order<Lane, Pending>,
    arrivals: u64,
    /// During a test.
    random: Option<Rng>,
    eviction_chance: f64,
    met: FxHashMap<ObjectKey, Met>,
    time: Time,
    notes: Notes,
}

impl Shuffle {
    /// Takes out all mail, in order of arrival. Alarms just stay due.
    fn take_mail(&mut self) -> impl Iterator<Item = Mail> {
        let by_arrival = self.order.take_all().filter_map(|pending| match pending {
            Pending::Mail(mail, arrival) => Some((arrival, mail)),
            Pending::DueAlarms => None,
        });
        self.direct.drain(..).chain(by_arrival.collect::<BTreeMap<_, _>>().into_values())
    }

    fn meet(&mut self, key: ObjectKey) -> &mut Met {
        let rank = self.met.len();
        self.met.entry(key).or_insert(Met { rank, latest_call: 0 })
    }
}

impl Shard {
    /// For a process with one shard. `driver` is the port on which `tests` hears from outside.
    pub fn start_shuffle(&mut self, tests: ContextId, driver: Handle, class_names: FxHashMap<NamespaceId, String>) {
        self.shuffle = Some(Box::new(Shuffle {
            tests,
            driver,
            is_paused: false,
            unsorted: Vec::new(),
            direct: VecDeque::new(),
            order: Order::new(),
            arrivals: 0,
            random: None,
            eviction_chance: 0.0,
            met: FxHashMap::default(),
            time: Time::stopped(),
            notes: Notes::new(class_names),
        }));
    }

    /// Late events add at most `patience_ms` to the test.
    pub fn begin_shuffled_test(&mut self, seed: u64, patience_ms: u64) {
        self.with_shuffle(|shard, shuffle| {
            let mut random = Rng::with_seed(seed);
            // For the jitter of alarms' retries.
            fastrand::seed(random.u64(..));
            shuffle.order.begin(random.fork(), patience_ms);
            shuffle.eviction_chance = EVICTION_CHANCES[random.usize(..EVICTION_CHANCES.len())];
            shuffle.random = Some(random);
            shuffle.time.begin_test(shard);
        });
    }

    /// Lets go of all that is held, and says what was reordered or evicted.
    pub fn end_shuffled_test(&mut self) -> Vec<String> {
        let Some(shuffle) = &mut self.shuffle else { return Vec::new() };
        shuffle.order.end();
        shuffle.random = None;
        shuffle.notes.take()
    }

    /// While the tests wait for their driver, as for a module, no time passes and no choice is made.
    pub fn pause_shuffle(&mut self, is_paused: bool) {
        if let Some(shuffle) = &mut self.shuffle {
            shuffle.is_paused = is_paused;
            shuffle.time.restart_pacing();
            self.inbox.nudge();
        }
    }

    pub fn has_shuffled_mail(&self) -> bool {
        let has_mail = |it: &Shuffle| !(it.unsorted.is_empty() && it.direct.is_empty() && it.order.is_empty());
        self.shuffle.as_deref().is_some_and(has_mail)
    }

    /// As [`super::Node::stamp_stub`]. A shuffle also tells stubs apart by their stamps.
    pub fn stamp_stub(&self) -> u64 {
        if self.shuffle.is_some() { self.node.tick() } else { self.node.stamp_stub() }
    }

    fn with_shuffle<R>(&mut self, work: impl FnOnce(&mut Self, &mut Shuffle) -> R) -> Option<R> {
        let mut shuffle = self.shuffle.take()?;
        let result = work(self, &mut shuffle);
        self.shuffle = Some(shuffle);
        Some(result)
    }

    /// Takes the pass's mail, and leaves what is to be delivered now.
    pub(super) fn shuffle_mail(&mut self) {
        self.with_shuffle(|shard, shuffle| {
            shuffle.time.begin_pass(&mut shard.mail);
            for mail in std::mem::take(&mut shard.mail) {
                match mail {
                    Mail::Ring(0) => {}
                    Mail::Settled(..) | Mail::Loaded(..) | Mail::Restored(_) => shard.mail.push_back(mail),
                    mail => shuffle.unsorted.push(mail),
                }
            }
            if shard.mail.is_empty() && shard.unblocked.is_empty() && shard.notices.is_empty() {
                if shard.awaits_storage() {
                    return;
                }
                std::mem::take(&mut shuffle.unsorted).into_iter().for_each(|mail| shard.sort_mail(shuffle, mail));
                if shard.mail.is_empty() && !shard.take_step(shuffle) {
                    return;
                }
            }
            shard.inbox.nudge();
        });
    }

    fn sort_mail(&mut self, shuffle: &mut Shuffle, mail: Mail) {
        // A test's command, such as `crash()`, follows all that was sent before it in one pass, as in a plain run.
        if let Mail::Errand(_) = mail {
            return self.mail.extend(shuffle.take_mail().chain([mail]));
        }
        let Some((lane, may_be_late)) = self.lane_of(shuffle, &mail) else { return shuffle.direct.push_back(mail) };
        shuffle.arrivals += 1;
        shuffle.order.add(lane, Pending::Mail(mail, shuffle.arrivals), may_be_late);
    }

    /// With whether it may be late. A ring only stands for its port's next message, so those cannot change places.
    fn lane_of(&self, shuffle: &Shuffle, mail: &Mail) -> Option<(Lane, bool)> {
        let handle = match mail {
            Mail::ObjectCall(call) => {
                let key = call.object.key;
                let has_stubs = key.facet == 0 && self.program_of(&key) != Program::Builtin;
                return Some((if has_stubs { Lane::Stub(key, call.resets_seen) } else { Lane::Object(key) }, true));
            }
            Mail::WorkerCall { worker, entrypoint, .. } => {
                return Some((Lane::Entrypoint(*worker, entrypoint.clone()), true));
            }
            Mail::Ring(handle) if self.hibernation.holds(*handle) => return Some((Lane::Port(*handle), true)),
            Mail::Ring(handle) if *handle != shuffle.driver => *handle,
            _ => return None,
        };
        let slot = self.slots.get(&handle)?;
        let context = self.contexts.get(&slot.context)?;
        let builtin = context.instance.as_ref().filter(|_| context.guest.program == Program::Builtin);
        let builtin = builtin.map(|instance| (Lane::Object(instance.address.key), false));
        let Resource::Port(port) = &slot.resource else {
            let (lane, may_be_late) = builtin.unwrap_or((Lane::Timers(slot.context), slot.context != shuffle.tests));
            let must_queue = matches!(slot.resource, Resource::Timer(_)) && shuffle.order.has(&lane);
            return (must_queue || !shuffle.time.is_bystander(handle)).then_some((lane, may_be_late));
        };
        let (lane, may_be_late) = builtin.unwrap_or((Lane::Port(handle), true));
        // The garbage collector closes ports too.
        let is_upkeep = matches!(port.next_kind(), None | Some(Kind::Closed | Kind::Credit));
        (!is_upkeep || shuffle.order.has(&lane)).then_some((lane, may_be_late))
    }

    /// Returns whether anything happened.
    fn take_step(&mut self, shuffle: &mut Shuffle) -> bool {
        if let Some(mail) = shuffle.direct.pop_front() {
            if let Mail::Ring(handle) = mail {
                shuffle.time.note_ring(handle);
            }
            self.mail.push_back(mail);
            return true;
        }
        if shuffle.is_paused {
            return false;
        }
        if self.alarms.next_due_ms().is_some_and(|due_ms| due_ms <= clock::now_ms())
            && !shuffle.order.has(&Lane::Alarms)
        {
            shuffle.order.add(Lane::Alarms, Pending::DueAlarms, true);
        }
        match shuffle.order.next(|| shuffle.time.next_timer_ms(self)) {
            Next::Deliver { event: Pending::Mail(mail, arrival), late_ms } => {
                let is_overtaken = matches!(&mail, Mail::ObjectCall(call) if {
                    let met = shuffle.meet(call.object.key);
                    met.latest_call = met.latest_call.max(arrival);
                    met.latest_call > arrival
                });
                if shuffle.random.is_some() && (late_ms.is_some() || is_overtaken) {
                    let what = shuffle.notes.mail(self, &mail, shuffle.tests);
                    shuffle.notes.add_delay(&what, late_ms);
                }
                self.mail.push_back(mail);
            }
            Next::Deliver { event: Pending::DueAlarms, late_ms } => {
                if shuffle.random.is_some() && late_ms.is_some() {
                    shuffle.notes.add_delay("an alarm", late_ms);
                }
                self.start_due_alarms(shuffle);
            }
            Next::Pass(time_ms) => shuffle.time.pass(time_ms),
            Next::Idle => return shuffle.time.pass_at_real_pace(self),
        }
        true
    }

    fn start_due_alarms(&mut self, shuffle: &mut Shuffle) {
        let now_ms = clock::now_ms();
        let mut due: Vec<_> = std::iter::from_fn(|| self.alarms.wakes.take_due(now_ms)).map(|it| (it, None)).collect();
        due.extend(std::iter::from_fn(|| self.alarms.start_due(now_ms)).map(|(object, run)| (object, Some(run))));
        due.sort_by_cached_key(|(object, _)| shuffle.meet(object.key).rank);
        if let Some(random) = &mut shuffle.random {
            random.shuffle(&mut due);
        }
        for (object, run) in due {
            shuffle.direct.push_back(Mail::Errand(Box::new(move |shard| match run {
                Some(run) => shard.post_alarm(object, run),
                None => shard.post_mailbox_wake(object),
            })));
        }
    }

    /// An eviction shows only at the object's next event, so that is when it is decided.
    pub(super) fn evict_by_chance(&mut self, object: &ObjectAddress) {
        if object.key.facet != 0 || self.program_of(&object.key) == Program::Builtin {
            return;
        }
        self.with_shuffle(|shard, shuffle| {
            if shuffle.random.as_mut().is_some_and(|random| random.f64() < shuffle.eviction_chance)
                && let Some(&id) = shard.objects.get(&object.key)
                && shard.idle_since(id).is_some()
            {
                shard.evict(id);
                shuffle.notes.add(format!("evicted {}", shuffle.notes.object(object)));
            }
        });
    }
}
