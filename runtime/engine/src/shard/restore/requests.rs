//! What an object's own code asks: a bookmark, or a restore at its next start.

use solid_protocol::{Failure, Kind, Message, ObjectKey, Port};
use solid_storage::{Session, StorageError};

use super::bookmark::{Bookmark, Scope};
use super::moments::Moments;
use super::notes::{Notes, Pending};
use super::{RestoreError, Result};
use crate::clock;
use crate::shard::handles::Resource;
use crate::shard::{ContextId, Handle, Shard};

/// Each that returns a handle answers on that port, with a bookmark as the head of a return.
impl Shard {
    /// It covers what is durable by the time of the answer.
    pub fn find_current_bookmark(&mut self, id: ContextId) -> Handle {
        let key = self.instance(id).map(|instance| instance.address.key).ok_or(RestoreError::InstanceGone);
        let question = key.and_then(|key| {
            // Without history it only has to sort.
            let keeps_history = self.node.durability.keeps_history(key);
            let seq = (!keeps_history).then(|| self.use_own_session(id, |session| Ok(session.seq()))).transpose()?;
            let unrestorable = seq.map(|seq| Bookmark::new(key, seq, clock::now_ms(), Scope::Alone, 0));
            Ok((key, move |moments: &Moments| unrestorable.map_or_else(|| moments.present(), Ok)))
        });
        self.answer_with(id, question)
    }

    pub fn find_bookmark_for_time(&mut self, id: ContextId, time_ms: i64) -> Handle {
        let key = self.root_key(id);
        self.answer_with(id, key.map(|key| (key, move |moments: &Moments| moments.at_time(time_ms))))
    }

    /// Answers with an undo bookmark for [`Self::request_restore`], if the object can be restored to `bookmark`.
    pub fn check_restore(&mut self, id: ContextId, bookmark: &str) -> Handle {
        let target = self.root_key(id).and_then(|key| {
            let bookmark = Bookmark::parse(key, bookmark)?;
            Ok((key, self.notes_of(id, key)?.meaning_of(bookmark)?))
        });
        let check = |key, target: Option<Bookmark>| {
            move |moments: &Moments| {
                target.map(|target| moments.commits_of(target)).transpose()?;
                let Bookmark { seq, time_ms, fingerprint, .. } = moments.present()?;
                Ok(Bookmark::new(key, seq, time_ms, Scope::Undo, fingerprint))
            }
        };
        self.answer_with(id, target.map(|(key, target)| (key, check(key, target))))
    }

    /// A write of the running turn. It replaces a request that is pending, whose undo bookmark it then returns.
    pub fn request_restore(&mut self, id: ContextId, bookmark: &str, undo: &str) -> Result<String> {
        let key = self.root_key(id)?;
        let (target, undo) = (Bookmark::parse(key, bookmark)?, Bookmark::parse(key, undo)?);
        let mut notes = self.notes_of(id, key)?;
        let undo = notes.pending.map_or(undo, |pending| pending.undo);
        notes.pending = Some(Pending { undo, target });
        if self.use_own_session(id, |session| Ok(session.has_savepoint()))? {
            return Err(RestoreError::InTransaction);
        }
        self.use_own_session(id, |session| notes.write(session))?;
        Ok(undo.to_string())
    }

    fn root_key(&mut self, id: ContextId) -> Result<ObjectKey> {
        let key = self.instance(id).ok_or(RestoreError::InstanceGone)?.address.key;
        if key.facet == 0 { Ok(key) } else { Err(RestoreError::Facet) }
    }

    pub(super) fn notes_of(&mut self, id: ContextId, key: ObjectKey) -> Result<Notes> {
        self.use_own_session(id, |session| Notes::read(key, session))
    }

    fn use_own_session<T>(
        &mut self,
        id: ContextId,
        run: impl FnOnce(&mut Session) -> Result<T, StorageError>,
    ) -> Result<T> {
        Ok(self.with_storage(id, |storage| storage.with_session(run)).ok_or(RestoreError::InstanceGone)??)
    }

    fn answer_with(
        &mut self,
        id: ContextId,
        question: Result<(ObjectKey, impl FnOnce(&Moments) -> Result<Bookmark> + Send + 'static)>,
    ) -> Handle {
        let handle = self.take_numbers(1);
        let (near, far) = Port::pair();
        near.watch(self.inbox.clone(), handle);
        self.add_slot(handle, id, Resource::Port(near), true);
        match question {
            Ok((key, find)) => self.look_up(key, find, |found| match found {
                Ok(bookmark) => far.finish(Message { head: bookmark.to_string(), ..Message::new(Kind::Return) }),
                Err(error) => far.finish(Failure::from(error)),
            }),
            Err(error) => far.finish(Failure::from(error)),
        }
        handle
    }
}
