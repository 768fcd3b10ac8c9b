//! What an object remembers of restores: the one that is pending, and what earlier undo bookmarks turned out to mean.
//!
//! Each line is an undo bookmark and another. The pending restore's line comes last, and names its target.

use solid_protocol::ObjectKey;
use solid_storage::{RestoreNotes, Session, StorageError};

use super::RestoreError;
use super::bookmark::{Bookmark, Scope};

/// How many restores can still be undone by the bookmarks that were given out for them.
pub(super) const REMEMBERED_RESTORES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Pending {
    pub undo: Bookmark,
    pub target: Bookmark,
}

pub(super) struct Notes {
    pub pending: Option<Pending>,
    /// Each undo bookmark with the state before its restore, oldest first.
    undone: Vec<(Bookmark, Bookmark)>,
}

impl Notes {
    /// The lines of a file that was imported from another object are left out.
    pub fn read(key: ObjectKey, session: &mut Session) -> Result<Self, StorageError> {
        let RestoreNotes { text, is_pending } = session.restore_notes()?;
        let parse = |text| Bookmark::parse(key, text).ok();
        let pairs = text.lines().filter_map(|line| line.split_once(' '));
        let mut undone: Vec<_> = pairs.filter_map(|(undo, other)| parse(undo).zip(parse(other))).collect();
        let pending = undone.pop_if(|_| is_pending).map(|(undo, target)| Pending { undo, target });
        Ok(Self { pending, undone })
    }

    pub fn write(&self, session: &mut Session) -> Result<(), StorageError> {
        let pairs = self.undone.iter().copied().chain(self.pending.map(|Pending { undo, target }| (undo, target)));
        let text = pairs.map(|(undo, other)| format!("{undo} {other}")).collect::<Vec<_>>().join("\n");
        session.set_restore_notes(&RestoreNotes { text, is_pending: self.pending.is_some() })
    }

    /// The pending restore is carried out or dropped, and `before` is what its undo bookmark means from now on.
    pub fn close_pending(&mut self, before: Bookmark) -> Option<Bookmark> {
        let Pending { undo, target } = self.pending.take()?;
        self.undone.push((undo, before));
        self.undone.drain(..self.undone.len().saturating_sub(REMEMBERED_RESTORES));
        Some(target)
    }

    /// None for the undo bookmark of the pending restore, whose state is yet to come.
    pub fn meaning_of(&self, bookmark: Bookmark) -> Result<Option<Bookmark>, RestoreError> {
        if bookmark.scope != Scope::Undo {
            return Ok(Some(bookmark));
        }
        if self.pending.is_some_and(|pending| pending.undo == bookmark) {
            return Ok(None);
        }
        let before = self.undone.iter().find(|(undo, _)| *undo == bookmark).map(|(_, before)| *before);
        before.map(Some).ok_or(RestoreError::UnknownUndo)
    }
}
