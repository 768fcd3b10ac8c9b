//! Rebuilds the ledger from the journal. It writes nothing, so serving starts before any checkpoint has run.

use std::collections::hash_map::Entry;
use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use super::ledger::{Account, Ledger};
use super::record::Record;
use super::{Alarm, DurabilityError, stranded};
use crate::store::{JournalPosition, ObjectRow, Store, StoreError};

pub(super) fn recover(store: &dyn Store, scratch_folder: &Arc<Path>) -> Result<Ledger, DurabilityError> {
    let mut ledger = Ledger { last_batch: store.last_batch()?, ..Ledger::default() };
    stranded::recover(&mut ledger, store, scratch_folder)?;
    let mut journal = JournalReader::new(|position| store.part_after(position));
    while let Some((batch, mut record)) = journal.next_record(scratch_folder)? {
        let account = match ledger.objects.entry(record.key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Account::new(store.object(record.key)?.unwrap_or_default())),
        };
        // A checkpoint may have set it aside and not trimmed.
        record.delta.take_if(|delta| account.is_stranded && delta.header().seq <= account.durable_seq());
        // A checkpoint may have recorded the file and not trimmed. It is simply done again.
        if let Some(header) = record.delta.as_ref().map(|delta| delta.header())
            && account.tail.is_empty()
            && (1..=account.row.seq).contains(&header.seq)
        {
            (account.row.seq, account.row.pages) = (header.seq - 1, header.kept_pages);
        }
        account.check_follows(&record).map_err(in_batch(batch))?;
        account.apply(&record, batch);
        ledger.last_commit_ms = record.time_ms;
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

fn in_batch(batch: u64) -> impl FnOnce(io::Error) -> DurabilityError {
    move |error| DurabilityError::Recovery(io::Error::other(format!("batch {batch}: {error}")))
}

type NextPart = Result<Option<(JournalPosition, Vec<u8>)>, StoreError>;

/// A journal's parts, end to end.
pub(super) struct JournalReader<PartAfter> {
    part_after: PartAfter,
    position: JournalPosition,
    part: Cursor<Vec<u8>>,
}

impl<PartAfter: FnMut(JournalPosition) -> NextPart> JournalReader<PartAfter> {
    pub fn new(part_after: PartAfter) -> Self {
        Self { part_after, position: JournalPosition::default(), part: Cursor::default() }
    }

    /// With the number of its batch.
    pub fn next_record(&mut self, scratch_folder: &Arc<Path>) -> Result<Option<(u64, Record)>, DurabilityError> {
        if !self.has_more().map_err(DurabilityError::Recovery)? {
            return Ok(None);
        }
        let batch = self.position.batch;
        Ok(Some((batch, Record::read(self, scratch_folder).map_err(in_batch(batch))?)))
    }

    fn has_more(&mut self) -> io::Result<bool> {
        while self.part.fill_buf()?.is_empty() {
            let Some((position, bytes)) = (self.part_after)(self.position).map_err(io::Error::other)? else {
                return Ok(false);
            };
            (self.position, self.part) = (position, Cursor::new(bytes));
        }
        Ok(true)
    }
}

impl<PartAfter: FnMut(JournalPosition) -> NextPart> Read for JournalReader<PartAfter> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_more()?;
        self.part.read(buffer)
    }
}
