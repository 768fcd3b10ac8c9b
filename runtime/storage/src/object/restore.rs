//! An object's part in point-in-time recovery: the notes that it keeps about restores, and taking on an earlier state.
//!
//! The notes are a row of `_cf_METADATA`. They outlive `deleteAll()` and are never rolled back by a restore. While one
//! is pending the file's header says so too, so that a load can tell without opening SQLite.

use super::own_sql::Own;
use super::session::Session;
use crate::error::Result;
use crate::sql::Value;
use crate::{Delta, Image};

/// Beside the durable mailbox's.
const NOTES_KEY: i64 = 1_001;
/// The header's `application_id`, which Workers code can neither read nor set.
const PENDING_MARK: [u8; 4] = *b"PITR";
const APPLICATION_ID_OFFSET: usize = 68;

/// The engine gives the text its meaning.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RestoreNotes {
    pub text: String,
    /// Whether the object's next start has a restore to carry out.
    pub is_pending: bool,
}

impl Image {
    /// False too if the file cannot be read, since every use of it then fails.
    pub fn awaits_restore(&self) -> bool {
        self.first_page().is_some_and(|page| page[APPLICATION_ID_OFFSET..].starts_with(&PENDING_MARK))
    }
}

impl Session {
    pub fn restore_notes(&mut self) -> Result<RestoreNotes> {
        let mark: i32 = self.database.connection().pragma_query_value(None, "application_id", |row| row.get(0))?;
        let is_pending = mark.to_be_bytes() == PENDING_MARK;
        if !self.facts.has_metadata_table {
            return Ok(RestoreNotes { text: String::new(), is_pending });
        }
        let statement = self.statement(Own::GetMetadata)?;
        let has_row = statement.start(&[Value::Integer(NOTES_KEY)])?;
        let text = has_row.then(|| String::from_utf8_lossy(statement.cell(0).bytes()).into_owned());
        statement.reset();
        Ok(RestoreNotes { text: text.unwrap_or_default(), is_pending })
    }

    pub fn set_restore_notes(&mut self, notes: &RestoreNotes) -> Result<()> {
        let before = self.restore_notes()?;
        if before == *notes {
            return Ok(());
        }
        self.put_metadata(NOTES_KEY, Value::Text(notes.text.as_bytes()))?;
        if before.is_pending != notes.is_pending {
            let mark = if notes.is_pending { i32::from_be_bytes(PENDING_MARK) } else { 0 };
            self.run_once(&format!("PRAGMA application_id = {mark}"))?;
        }
        Ok(())
    }

    /// The position of the last commit that changed anything.
    pub fn seq(&self) -> u64 {
        self.database.seq()
    }

    /// Takes on the state that `delta` leads back to, but for the sending side of the durable mailbox. It must be the
    /// first write since the last commit.
    pub fn go_back(&mut self, delta: &Delta) -> Result<()> {
        let present_mailbox = self.set_mailbox_aside()?;
        self.apply(delta)?;
        self.keep_sending(present_mailbox.as_ref())
    }
}
