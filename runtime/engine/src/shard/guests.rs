//! The guests of one thread: the current one, and older ones that still have requests to finish.

use std::cell::RefCell;

use solid_protocol::Failure;

use super::guest::{GuestId, Recipe, Turn};
use super::meter::{Excess, microseconds};
use super::{Guest, Shard};

/// Requests that never end could otherwise keep one guest alive for each runaway.
const MAX_GUESTS: usize = 8;

#[derive(Default)]
pub(super) struct Guests {
    /// Oldest first. After a runaway the current one is missing until it is needed.
    live: Vec<Live>,
    recipe: Option<Recipe>,
}

struct Live {
    id: GuestId,
    guest: Box<dyn Guest>,
    cpu_limit_us: u64,
}

impl Guests {
    pub fn has_code(&self) -> bool {
        self.recipe.is_some()
    }

    pub fn add_current(&mut self, shard: &Shard, guest: Box<dyn Guest>) {
        self.recipe = Some(guest.recipe());
        self.live.push(Live { id: shard.guest, cpu_limit_us: microseconds(guest.cpu_limit()), guest });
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
            *id == shard.guest || shard.contexts.values().any(|context| context.guest == *id)
        });
    }

    fn end_runaway(&mut self, shard: &RefCell<Shard>, id: GuestId, excess: Excess) {
        shard.borrow_mut().end_runaway(id, excess);
        self.drop_unused(shard);
        if self.live.len() >= MAX_GUESTS {
            let cause = Failure::error("This request was cancelled because its isolate has been replaced too often.");
            let oldest = self.live.remove(0);
            shard.borrow_mut().end_contexts_of(oldest.id, cause);
        }
    }

    /// If the code does not start this time, those who wait for it get the reason, and the next turn tries again.
    fn restart(&mut self, shard: &RefCell<Shard>, id: GuestId) -> Option<usize> {
        let recipe = self.recipe.as_ref().filter(|_| id == shard.borrow().guest)?;
        match recipe() {
            Ok(guest) => {
                self.add_current(&shard.borrow(), guest);
                Some(self.live.len() - 1)
            }
            Err(cause) => {
                let cause = Failure::error(format_args!("The Worker failed to start again. {cause}"));
                tracing::error!("{cause}");
                let mut shard = shard.borrow_mut();
                shard.end_contexts_of(id, cause);
                shard.guest += 1;
                None
            }
        }
    }
}
