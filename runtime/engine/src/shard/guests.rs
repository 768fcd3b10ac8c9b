//! The guests of one thread: the current one of each program, and older ones that still have requests to finish.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use solid_protocol::{Failure, ObjectKey};

use super::guest::{GuestId, Program, Recipe, Turn};
use super::inbox::Mail;
use super::meter::{Excess, microseconds};
use super::{Event, Guest, Node, Shard};

/// Requests that never end could otherwise keep one guest alive for each runaway.
const MAX_EXTRA_GUESTS: usize = 6;

#[derive(Default)]
pub(super) struct Guests {
    /// Oldest first. A current one may be missing until it is needed.
    live: Vec<Live>,
    recipes: FxHashMap<Program, Recipe>,
}

struct Live {
    id: GuestId,
    guest: Box<dyn Guest>,
    cpu_limit_us: u64,
}

impl Shard {
    pub(super) fn program_of(&self, key: &ObjectKey) -> Program {
        // An object whose class has just gone is still in memory.
        self.namespaces.get(&key.namespace).copied().unwrap_or(Program::Worker(0))
    }

    pub(super) fn current_guest(&self, program: Program) -> GuestId {
        GuestId { program, generation: self.generations.get(&program).copied().unwrap_or(0) }
    }

    /// Goes up whenever a Worker's guest is replaced.
    pub fn guests_replaced(&self) -> u32 {
        self.generations.values().sum()
    }

    fn is_current(&self, guest: GuestId) -> bool {
        guest == self.current_guest(guest.program)
    }

    /// No new context runs on `guest` after this.
    pub(super) fn retire_guest(&mut self, guest: GuestId) {
        if self.is_current(guest) {
            self.generations.insert(guest.program, guest.generation + 1);
        }
    }
}

impl Node {
    /// Gives a Worker a turn with nothing in it, which starts its guest if that is missing.
    pub fn wake_worker(&self, thread: usize, worker: usize) {
        self.inbox(thread).post(Mail::Errand(Box::new(move |shard| {
            let guest = shard.current_guest(Program::Worker(worker));
            shard.notices.push_back(Turn { guest, event: Event::Wake { handle: 0 } });
        })));
    }
}

impl Guests {
    pub fn has_code(&self) -> bool {
        !self.recipes.is_empty()
    }

    pub fn set_recipe(&mut self, program: Program, recipe: Recipe) {
        self.recipes.insert(program, recipe);
    }

    pub fn add_current(&mut self, id: GuestId, guest: Box<dyn Guest>) {
        self.set_recipe(id.program, guest.recipe());
        self.live.push(Live { id, cpu_limit_us: microseconds(guest.cpu_limit()), guest });
    }

    pub fn run_turn(&mut self, shard: &RefCell<Shard>, Turn { guest: id, event }: Turn) {
        let found = self.live.iter().rposition(|live| live.id == id);
        let Some(index) = found.or_else(|| self.restart(shard, id)) else { return };
        let Live { guest, cpu_limit_us, .. } = &mut self.live[index];
        let allowance_us = shard.borrow_mut().begin_turn(&event, *cpu_limit_us);
        guest.run_turn(event);
        let ended = shard.borrow_mut().end_turn(allowance_us);
        if let Err(excess) = ended {
            self.end_runaway(shard, id, excess);
        }
    }

    pub fn do_chores(&mut self, shard: &RefCell<Shard>) {
        let runaway = self.live.iter_mut().find_map(|Live { id, guest, cpu_limit_us }| {
            shard.borrow_mut().begin_chores(*cpu_limit_us);
            guest.do_chores();
            Some((*id, shard.borrow_mut().end_turn(*cpu_limit_us).err()?))
        });
        if let Some((id, excess)) = runaway {
            self.end_runaway(shard, id, excess);
        }
    }

    pub fn drop_unused(&mut self, shard: &RefCell<Shard>) {
        self.live.retain(|Live { id, .. }| {
            let shard = shard.borrow();
            shard.is_current(*id) || shard.contexts.values().any(|context| context.guest == *id)
        });
    }

    fn end_runaway(&mut self, shard: &RefCell<Shard>, id: GuestId, excess: Excess) {
        shard.borrow_mut().end_runaway(id, excess);
        self.drop_unused(shard);
        let oldest = self.live.iter().position(|live| !shard.borrow().is_current(live.id));
        if let Some(oldest) = oldest.filter(|_| self.live.len() >= MAX_EXTRA_GUESTS + self.recipes.len()) {
            let cause = Failure::error("This request was cancelled because its isolate has been replaced too often.");
            let oldest = self.live.remove(oldest);
            shard.borrow_mut().end_contexts_of(oldest.id, cause);
        }
    }

    /// If the code does not start this time, those who wait for it get the reason, and the next turn tries again.
    fn restart(&mut self, shard: &RefCell<Shard>, id: GuestId) -> Option<usize> {
        let recipe = self.recipes.get(&id.program).filter(|_| shard.borrow().is_current(id))?;
        match recipe() {
            Ok(guest) => {
                self.add_current(id, guest);
                Some(self.live.len() - 1)
            }
            Err(cause) => {
                let cause = Failure::error(format_args!("The Worker failed to start again. {cause}"));
                tracing::error!("{cause}");
                let mut shard = shard.borrow_mut();
                shard.end_contexts_of(id, cause);
                shard.retire_guest(id);
                None
            }
        }
    }
}
