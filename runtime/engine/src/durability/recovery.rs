//! Rebuilds the ledger from the journal. It writes nothing, so serving starts before any checkpoint has run.

use std::collections::hash_map::Entry;
use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use super::ledger::{Account, Ledger};
use super::record::Record;
use super::{Alarm, DurabilityError, stranded};
use crate::store::{JournalPosition, ObjectRow, Store};

pub(super) fn recover(store: &dyn Store, scratch_folder: &Arc<Path>) -> Result<Ledger, DurabilityError> {
    let mut ledger = Ledger { last_batch: store.last_batch()?, ..Ledger::default() };
    stranded::recover(&mut ledger, store, scratch_folder)?;
    let mut journal = JournalReader { store, position: JournalPosition::default(), part: Cursor::default() };
    while journal.has_more().map_err(DurabilityError::Recovery)? {
        let batch = journal.position.batch;
        let in_batch = |error| DurabilityError::Recovery(io::Error::other(format!("batch {batch}: {error}")));
        let mut record = Record::read(&mut journal, scratch_folder).map_err(|error| in_batch(error.to_string()))?;
        let account = match ledger.objects.entry(record.key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Account::new(store.object(record.key)?.unwrap_or_default())),
        };
        // A checkpoint may have set it aside and not trimmed.
        record.delta.take_if(|delta| account.is_stranded && delta.header().seq <= account.durable_seq());
        if let Some(header) = record.delta.as_ref().map(|delta| delta.header()) {
            // A checkpoint may have recorded the file and not trimmed. It is simply done again.
            if account.tail.is_empty() && (1..=account.row.seq).contains(&header.seq) {
                (account.row.seq, account.row.pages) = (header.seq - 1, header.kept_pages);
            }
            let expected = account.durable_seq() + 1;
            if header.seq != expected {
                return Err(in_batch(format!("object {} lacks its change number {expected}", record.key.id)));
            }
        }
        account.apply(&record, batch);
        ledger.journal_bytes += record.weight_bytes();
    }
    Ok(ledger)
}

pub(super) fn alarms(store: &dyn Store, ledger: &Ledger) -> Result<Vec<Alarm>, DurabilityError> {
    let stored = store.objects_with_alarms()?;
    let unchanged = stored.iter().filter(|(key, _)| !ledger.objects.contains_key(key)).map(|(key, row)| (key, row));
    let rows = unchanged.chain(ledger.objects.iter().map(|(key, account)| (key, &account.row)));
    Ok(rows.filter_map(|(key, ObjectRow { name, alarm_ms, .. })| Some((*key, name.clone(), (*alarm_ms)?))).collect())
}

/// The journal's parts, end to end.
struct JournalReader<'a> {
    store: &'a dyn Store,
    position: JournalPosition,
    part: Cursor<Vec<u8>>,
}

impl JournalReader<'_> {
    fn has_more(&mut self) -> io::Result<bool> {
        while self.part.fill_buf()?.is_empty() {
            let Some((position, bytes)) = self.store.part_after(self.position).map_err(io::Error::other)? else {
                return Ok(false);
            };
            (self.position, self.part) = (position, Cursor::new(bytes));
        }
        Ok(true)
    }
}

impl Read for JournalReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_more()?;
        self.part.read(buffer)
    }
}
