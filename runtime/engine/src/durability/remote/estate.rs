//! Folds a buried node's journal into the base images, which frees its partitions.
//!
//! Only the chunks that the journal touches are read and written, so the time does not depend on the objects' sizes.
//! If this node dies at it, the next executor does it again and arrives at the same bytes.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::Path;
use std::sync::Arc;

use solid_protocol::ObjectKey;
use solid_storage::{Base, Image};

use super::images::{Change, ImageFile, Upload, read_chunks};
use crate::durability::history::{self, Fold, Retention};
use crate::durability::ledger::Account;
use crate::durability::record::Record;
use crate::durability::recovery::JournalReader;
use crate::durability::{DurabilityError, disk};
use crate::store::{NodeId, ROWS_PER_CALL, SharedStore};

const PARTS_PER_QUERY: u32 = 4096;

/// For the node that has become the executor of `node`, which is then removed. `scratch_folder` is its own.
pub fn settle_estate(
    store: &dyn SharedStore,
    node: NodeId,
    retention: Retention,
    scratch_folder: &Arc<Path>,
) -> Result<(), DurabilityError> {
    let mut records = read_journal(store, node, scratch_folder)?;
    let path = scratch_folder.join("estate.scratch");
    while !records.is_empty() {
        let group = std::iter::from_fn(|| records.pop_first()).take(ROWS_PER_CALL).collect();
        fold(store, node, retention, accounts(store, group)?, &path, scratch_folder)?;
    }
    std::fs::remove_file(path).ok();
    Ok(store.remove(node)?)
}

type Records = BTreeMap<ObjectKey, Vec<Record>>;

fn read_journal(store: &dyn SharedStore, node: NodeId, scratch_folder: &Arc<Path>) -> Result<Records, DurabilityError> {
    let mut parts = VecDeque::new();
    let mut journal = JournalReader::new(|position| {
        if parts.is_empty() {
            parts = store.parts_after(node, position, PARTS_PER_QUERY)?.into();
        }
        Ok(parts.pop_front())
    });
    let mut records = Records::new();
    while let Some((_, record)) = journal.next_record(scratch_folder)? {
        records.entry(record.key).or_default().push(record);
    }
    Ok(records)
}

fn accounts(store: &dyn SharedStore, group: Records) -> Result<Vec<(ObjectKey, Account)>, DurabilityError> {
    let mut rows: BTreeMap<_, _> = store.objects(&group.keys().copied().collect::<Vec<_>>())?.into_iter().collect();
    let account = |(key, records): (ObjectKey, Vec<Record>)| {
        let mut account = Account::new(rows.remove(&key).unwrap_or_default());
        for mut record in records {
            // A row is saved after its chunks, so what it counts is in them.
            record.delta.take_if(|delta| delta.header().seq <= account.row.seq);
            account.check_follows(&record).map_err(DurabilityError::Recovery)?;
            account.apply(&record, 0);
        }
        Ok((key, account))
    };
    group.into_iter().map(account).collect()
}

fn fold(
    store: &dyn SharedStore,
    node: NodeId,
    retention: Retention,
    accounts: Vec<(ObjectKey, Account)>,
    path: &Path,
    scratch_folder: &Arc<Path>,
) -> Result<(), DurabilityError> {
    let change = |(key, account): &(ObjectKey, Account)| Ok((*key, Change::of(account.row.pages, &account.tail)?));
    let changes = accounts.iter().map(change).collect::<io::Result<Vec<_>>>().map_err(DurabilityError::Recovery)?;
    let source_keys = || changes.iter().flat_map(|(key, change)| change.sources(*key));
    let folds = accounts.iter().filter(|(_, account)| !account.tail.is_empty()).map(|(key, account)| {
        let Account { row, tail, times_ms, .. } = account;
        Fold { key: *key, row, tail, times_ms, is_repeat: true }
    });
    history::record_estate(store, node, folds.collect(), source_keys(), retention, scratch_folder)?;
    let mut sources = read_chunks(store, source_keys());
    let (file, mut upload, mut rows) = (ImageFile::create(path)?, Upload::new(store), Vec::new());
    for ((key, Account { mut row, tail, .. }), (_, change)) in accounts.into_iter().zip(&changes) {
        if let Some(last) = tail.last().map(|delta| delta.header()) {
            // The other chunks hold whatever the last object left there, and are not read.
            file.set_pages(change.kept_pages)?;
            let mut own_sources = sources.by_ref().take(change.sources(key).count());
            own_sources.try_for_each(|chunk| file.write(&chunk?, change.kept_pages))?;
            let image =
                Image::new(Base { path: path.into(), seq: row.seq, pages: row.pages }, tail, scratch_folder.clone());
            let folded = disk::open_base_file(path).and_then(|mut sink| image.fold_into(&mut *sink));
            folded.map_err(DurabilityError::file(path))?;
            upload.add(key, change, &file)?;
            (row.seq, row.pages) = (last.seq, last.pages);
        }
        rows.push((key, row));
    }
    upload.finish()?;
    Ok(store.save_objects(&rows)?)
}
