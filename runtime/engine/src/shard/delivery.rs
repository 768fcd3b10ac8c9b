//! Turns mail into turns.

use super::guest::Turn;
use super::handles::Resource;
use super::inbox::Mail;
use super::input_gate::Admitted;
use super::instance::Letter;
use super::runaways::Running;
use super::{ContextId, Event, Handle, Shard};

impl Shard {
    /// The next turn of this pass. An object's mailbox is emptied, as far as its gate allows, before more mail is read.
    pub(super) fn next_turn(&mut self) -> Option<Turn> {
        loop {
            self.running = Running::default();
            if let Some(turn) = self.notices.pop_front() {
                return Some(turn);
            }
            if let Some(&id) = self.unblocked.front() {
                if let Some(event) = self.next_event_of(id) {
                    self.running.context = id;
                    return Some(Turn { guest: self.contexts[&id].guest, event });
                }
                self.unblocked.pop_front();
                continue;
            }
            self.relieve_pressure();
            if !self.notices.is_empty() {
                continue;
            }
            let mail = self.mail.pop_front()?;
            if let Some(turn) = self.open_mail(mail) {
                return Some(turn);
            }
        }
    }

    fn open_mail(&mut self, mail: Mail) -> Option<Turn> {
        match mail {
            Mail::Ring(handle) if self.hibernation.holds(handle) => self.ring_socket(handle),
            Mail::Ring(handle) => {
                let slot = self.slots.get(&handle)?;
                let context = self.contexts.get_mut(&slot.context)?;
                let Some(instance) = &mut context.instance else {
                    return Some(Turn { guest: context.guest, event: self.answer_ring(handle)? });
                };
                instance.mailbox.push(slot.section, Letter::Ring(handle));
                self.unblocked.push_back(slot.context);
            }
            Mail::WorkerCall { worker, entrypoint, depth, message } => {
                let message = self.offer_to_assets(worker, &entrypoint, message)?;
                return Some(self.begin_request(worker, entrypoint, depth, message));
            }
            Mail::ObjectCall(call) => self.receive_call(call),
            Mail::Loaded(id, loaded) => self.finish_loading(id, loaded.map(|loaded| *loaded)),
            Mail::Restored(finished) => self.finish_restore(*finished),
            Mail::Settled(tokens, outcome) => self.settle(&tokens, outcome),
            Mail::Errand(errand) => errand(self),
        }
        None
    }

    fn next_event_of(&mut self, id: ContextId) -> Option<Event> {
        loop {
            let now = self.pass_started;
            let instance = self.instance(id).filter(|instance| instance.store.is_some())?;
            let admitted = instance.mailbox.next()?;
            if !matches!(admitted, Admitted::Event(Letter::Operator(_))) {
                instance.last_active = now;
            }
            let letter = match admitted {
                Admitted::Section(handle) => return Some(Event::Wake { handle }),
                Admitted::Event(letter) => letter,
            };
            let event = match letter {
                Letter::Alarm(run) if run.is_abandoned() => self.abandon_alarm(id, run),
                Letter::Operator(letter) => {
                    self.carry_out(id, *letter);
                    None
                }
                letter if !instance.constructed => {
                    instance.constructed = true;
                    let cause = super::traces::cause_of(&letter);
                    instance.mailbox.push_front(letter);
                    let object = instance.address.clone();
                    if let Some((traces, cause)) = self.traces.as_mut().zip(cause) {
                        traces.construct_for(cause, self.pass_started_really);
                    }
                    Some(Event::Start { context: id, parent: self.facet_parents.get(&object.key).copied(), object })
                }
                Letter::Call(message, depth) => {
                    self.running.depth = depth;
                    Some(Event::Call { context: id, call: self.adopt(id, message, true) })
                }
                Letter::Ring(handle) => self.answer_ring(handle),
                Letter::Socket(handle, message) => self.admit_socket_message(id, handle, message),
                Letter::Alarm(run) => self.begin_alarm(id, run),
                Letter::MailboxWake => self.begin_mailbox_wake(id),
            };
            if event.is_some() {
                return event;
            }
        }
    }

    /// Nothing, if the port or wakeup has gone since it rang.
    fn answer_ring(&mut self, handle: Handle) -> Option<Event> {
        let slot = self.slots.get(&handle)?;
        self.running = Running::new(slot.context, slot.depth);
        let Resource::Port(port) = &slot.resource else {
            self.remove_slot(handle);
            return Some(Event::Wake { handle });
        };
        let (context, message) = (slot.context, port.try_receive()?);
        if message.last {
            self.remove_slot(handle);
        }
        let message = self.adopt(context, message, false);
        if let Some(controls) = &mut self.test_controls {
            controls.clock.note_delivery(handle, &message);
        }
        Some(Event::Message { port: handle, message })
    }
}
