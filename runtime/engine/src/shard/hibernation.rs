//! Holds an object's hibernatable WebSockets outside its instance, so that it can leave memory while they stay open.
//!
//! A socket has at most one message in its object's mailbox. The rest wait in its port, where they hold up the peer.

use bytes::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};
use solid_protocol::{Kind, Message, ObjectKey, Port, Sender, websocket};

use super::guest::Turn;
use super::handles::Resource;
use super::inbox::Mail;
use super::instance::Letter;
use super::sending::Outgoing;
use super::{ContextId, Event, Handle, ObjectAddress, Shard};

/// A socket is not read while this many of its handlers are unfinished.
const MAX_RUNNING_HANDLERS: u32 = 10_000;

/// What outlives an instance, for as long as the object has sockets.
#[derive(Default)]
pub struct SocketSettings {
    /// A text, and the text that answers it without waking the object.
    pub auto_response: Option<(Bytes, Bytes)>,
    /// 0 for none.
    pub event_timeout_ms: u32,
}

struct Holder {
    address: ObjectAddress,
    sockets: FxHashSet<Handle>,
    settings: SocketSettings,
}

pub struct HeldSocket {
    /// As JavaScript wrote them.
    pub tags: Box<str>,
    pub attachment: Option<Bytes>,
    pub auto_responded_ms: Option<i64>,
    /// Whether the object has sent its close frame.
    pub closed: bool,
    owner: ObjectKey,
    /// Counts up in order of acceptance, which handles need not.
    serial: u64,
    port: Port,
    /// How many messages have rung and are still in the port.
    unread: u32,
    in_mailbox: bool,
    running_handlers: u32,
}

#[derive(Default)]
pub(super) struct Hibernation {
    holders: FxHashMap<ObjectKey, Holder>,
    sockets: FxHashMap<Handle, Box<HeldSocket>>,
    last_serial: u64,
    /// Not read while the journal is too far behind.
    deferred: FxHashSet<Handle>,
}

impl Hibernation {
    pub fn holds(&self, handle: Handle) -> bool {
        self.sockets.contains_key(&handle)
    }

    pub fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    pub fn has_sockets(&self, key: &ObjectKey) -> bool {
        self.holders.get(key).is_some_and(|holder| !holder.sockets.is_empty())
    }

    /// The object's address, and how many sockets it has, if it has any.
    pub fn sockets_of(&self, key: &ObjectKey) -> Option<(&ObjectAddress, usize)> {
        self.holders.get(key).map(|holder| (&holder.address, holder.sockets.len())).filter(|(_, count)| *count > 0)
    }

    pub fn connected_objects(&self) -> impl Iterator<Item = &ObjectKey> {
        self.holders.keys().filter(|key| self.has_sockets(key))
    }

    /// For an object that has been reset.
    pub fn take_ports(&mut self, key: &ObjectKey) -> Vec<Port> {
        let handles = self.holders.remove(key).into_iter().flat_map(|holder| holder.sockets);
        handles.filter_map(|handle| self.sockets.remove(&handle)).map(|socket| socket.port).collect()
    }

    pub fn disconnect_unless(&mut self, is_spared: impl Fn(&ObjectKey) -> bool) {
        self.holders.retain(|key, _| is_spared(key));
        self.sockets.retain(|_, socket| is_spared(&socket.owner));
    }

    /// For an object that has been evicted.
    pub fn forget_if_empty(&mut self, key: &ObjectKey) {
        if !self.has_sockets(key) {
            self.holders.remove(key);
        }
    }
}

impl Shard {
    fn holder(&mut self, id: ContextId) -> Option<&mut Holder> {
        let address = &self.contexts.get(&id)?.instance.as_ref()?.address;
        let empty =
            || Holder { address: address.clone(), sockets: FxHashSet::default(), settings: SocketSettings::default() };
        Some(self.hibernation.holders.entry(address.key).or_insert_with(empty))
    }

    pub fn socket_settings(&mut self, id: ContextId) -> Option<&mut SocketSettings> {
        self.holder(id).map(|holder| &mut holder.settings)
    }

    pub fn held_socket(&mut self, handle: Handle) -> Option<&mut HeldSocket> {
        self.hibernation.sockets.get_mut(&handle).map(Box::as_mut)
    }

    pub fn held_socket_count(&mut self, id: ContextId) -> usize {
        self.holder(id).map_or(0, |holder| holder.sockets.len())
    }

    /// Oldest first.
    pub fn held_sockets(&mut self, id: ContextId) -> Vec<Handle> {
        let mut handles: Vec<_> = self.holder(id).into_iter().flat_map(|holder| &holder.sockets).copied().collect();
        handles.sort_by_cached_key(|handle| self.hibernation.sockets[handle].serial);
        handles
    }

    /// Takes a port from an instance. It keeps its handle, which later instances use too.
    pub fn hold_socket(&mut self, handle: Handle, tags: Box<str>) {
        let Some((id, port)) = self.take_port(handle) else { return };
        let Some(holder) = self.holder(id) else { return };
        holder.sockets.insert(handle);
        let owner = holder.address.key;
        port.watch(self.inbox.clone(), handle);
        self.hibernation.last_serial += 1;
        let socket = HeldSocket {
            tags,
            attachment: None,
            auto_responded_ms: None,
            closed: false,
            owner,
            serial: self.hibernation.last_serial,
            port,
            unread: 0,
            in_mailbox: false,
            running_handlers: 0,
        };
        self.hibernation.sockets.insert(handle, Box::new(socket));
    }

    /// Gives a socket that has had its last event back to the instance, which may still send on it.
    pub fn release_socket(&mut self, id: ContextId, handle: Handle) {
        if self.holder(id).is_some_and(|holder| holder.sockets.remove(&handle))
            && let Some(socket) = self.hibernation.sockets.remove(&handle)
        {
            socket.port.unwatch();
            self.add_slot(handle, id, Resource::Port(socket.port), false);
        }
    }

    /// For any WebSocket, held or not.
    pub fn socket_sender(&self, handle: Handle) -> Option<&Sender> {
        if let Some(socket) = self.hibernation.sockets.get(&handle) {
            return Some(socket.port.sender());
        }
        let Resource::Port(port) = &self.slots.get(&handle)?.resource else { return None };
        Some(port.sender())
    }

    pub fn send_on_socket(&mut self, id: ContextId, handle: Handle, message: Message) {
        if message.kind == Kind::SocketClose
            && let Some(socket) = self.held_socket(handle)
        {
            socket.closed = true;
        }
        let Some(sender) = self.socket_sender(handle).cloned() else { return };
        sender.announce(&message);
        self.emit(id, Outgoing::Send(sender, message));
    }

    /// Keeps the object in memory until the matching [`Self::end_socket_handler`].
    pub fn begin_socket_handler(&mut self, id: ContextId, handle: Handle) {
        let Some(context) = self.contexts.get_mut(&id) else { return };
        context.pins += 1;
        if let Some(socket) = self.held_socket(handle) {
            socket.running_handlers += 1;
        }
    }

    pub fn end_socket_handler(&mut self, id: ContextId, handle: Handle) {
        let Some(context) = self.contexts.get_mut(&id) else { return };
        context.pins -= 1;
        if let Some(socket) = self.held_socket(handle) {
            socket.running_handlers -= 1;
            if socket.unread > 0 {
                socket.unread -= 1;
                self.inbox.post(Mail::Ring(handle));
            }
        }
    }

    /// Takes up a message that rang when it could not be read, once the present turn is over.
    fn ring_again(&mut self, handle: Handle) {
        if let Some(socket) = self.held_socket(handle).filter(|socket| socket.unread > 0) {
            socket.unread -= 1;
            self.mail.push_front(Mail::Ring(handle));
        }
    }

    pub(super) fn resume_deferred_sockets(&mut self) {
        if self.hibernation.has_deferred() && !self.node.durability.backlogged() {
            std::mem::take(&mut self.hibernation.deferred).into_iter().for_each(|handle| self.ring_again(handle));
        }
    }

    pub(super) fn ring_socket(&mut self, handle: Handle) {
        let Hibernation { holders, sockets, deferred, .. } = &mut self.hibernation;
        let Some(socket) = sockets.get_mut(&handle) else { return };
        let is_backlogged = self.node.durability.backlogged();
        if is_backlogged {
            deferred.insert(handle);
        }
        if is_backlogged || socket.in_mailbox || socket.running_handlers >= MAX_RUNNING_HANDLERS {
            socket.unread += 1;
            return;
        }
        let Some(message) = socket.port.try_receive() else { return };
        let holder = &holders[&socket.owner];
        let is_asked = |request: &Bytes| message.kind == Kind::SocketText && message.body.as_bytes() == request;
        let Some((_, response)) = holder.settings.auto_response.as_ref().filter(|(request, _)| is_asked(request))
        else {
            socket.in_mailbox = true;
            let address = holder.address.clone();
            return self.post_letter(address, Letter::Socket(handle, message));
        };
        socket.auto_responded_ms = Some(crate::clock::now_ms());
        if !socket.closed {
            let answer = websocket::data(Kind::SocketText, response.clone());
            match self.objects.get(&socket.owner) {
                // It must not overtake what the object has sent.
                Some(&id) => self.send_on_socket(id, handle, answer),
                None => socket.port.send(answer),
            }
        }
        self.ring_again(handle);
    }

    pub(super) fn admit_socket_message(&mut self, id: ContextId, handle: Handle, message: Message) -> Option<Event> {
        self.held_socket(handle)?.in_mailbox = false;
        if message.last || message.kind == Kind::SocketClose {
            let event = Event::SocketOver { context: id, socket: handle };
            self.notices.push_back(Turn { guest: self.contexts[&id].guest, event });
        } else {
            self.ring_again(handle);
        }
        Some(Event::Socket { context: id, socket: handle, message: self.adopt(id, message, false) })
    }
}
