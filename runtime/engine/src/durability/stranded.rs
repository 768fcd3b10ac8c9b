//! Keeps the deltas of an object whose file is missing or cut short, so that the journal can be trimmed without them.
//!
//! They wait in a file of their own, as journal records, and each checkpoint tries them again. Meanwhile that object
//! takes no more writes and cannot be loaded. Nothing of it is lost if its file comes back.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use solid_protocol::ObjectKey;
use solid_storage::{Delta, PAGE_BYTES};

use super::DurabilityError;
use super::folder::create_folder;
use super::ledger::{Account, Ledger};
use super::record::Record;
use crate::store::{ObjectRow, Store};

const FOLDER: &str = "stranded";
const EXTENSION: &str = "records";

/// Says so if the file at `path` lacks pages that `tail` builds on.
pub(super) fn find_damage(path: &Path, row: &ObjectRow, tail: &[Arc<Delta>]) -> Option<DurabilityError> {
    let pages = tail.iter().map(|delta| delta.header().kept_pages).fold(row.pages, u32::min);
    if pages == 0 {
        return None;
    }
    let fault = match fs::metadata(path) {
        Ok(file) if file.len() < u64::from(pages) * PAGE_BYTES as u64 => "shorter than the last checkpoint left it",
        Err(error) if error.kind() == io::ErrorKind::NotFound => "missing",
        _ => return None,
    };
    Some(DurabilityError::Damaged { path: path.into(), fault })
}

fn path_of(state_folder: &Path, ObjectKey { namespace, id, facet }: ObjectKey) -> PathBuf {
    state_folder.join(format!("{FOLDER}/{}.{id}.{facet}.{EXTENSION}", namespace.0))
}

/// Durably replaces what is kept of the object.
pub(super) fn keep(
    state_folder: &Path,
    key: ObjectKey,
    tail: &[Arc<Delta>],
    times_ms: &[i64],
) -> Result<(), DurabilityError> {
    let (folder, path) = (state_folder.join(FOLDER), path_of(state_folder, key));
    let write = || {
        create_folder(&folder)?;
        let draft = path.with_extension("new");
        let mut out = BufWriter::new(File::create(&draft)?);
        for (delta, &time_ms) in tail.iter().zip(times_ms) {
            Record { key, name: None, delta: Some(delta.clone()), alarm: None, time_ms }.write(&mut out)?;
        }
        out.into_inner()?.sync_all()?;
        fs::rename(draft, &path)?;
        File::open(&folder)?.sync_all()
    };
    write().map_err(DurabilityError::file(&path))
}

/// For once the store's row includes the deltas. If the removal is lost, recovery sees that they are old.
pub(super) fn discard(state_folder: &Path, key: ObjectKey) {
    fs::remove_file(path_of(state_folder, key)).ok();
}

/// Puts the kept deltas into a ledger that is yet to read the journal.
pub(super) fn recover(ledger: &mut Ledger, store: &dyn Store, state_folder: &Arc<Path>) -> Result<(), DurabilityError> {
    let folder = state_folder.join(FOLDER);
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(DurabilityError::file(folder))?,
    };
    for path in entries.iter().map(fs::DirEntry::path).filter(|path| path.extension().is_some_and(|it| it == EXTENSION))
    {
        let records = read(&path, state_folder).map_err(DurabilityError::file(&path))?;
        let Some(key) = records.first().map(|record| record.key) else { continue };
        let row = store.object(key)?.unwrap_or_default();
        // A record that was kept without its time was committed by now.
        let time_ms = |record: &Record| if record.time_ms == 0 { solid_clock::now_ms() } else { record.time_ms };
        let deltas = records.iter().filter_map(|record| Some((record.delta.clone()?, time_ms(record))));
        let (tail, times_ms) = deltas.filter(|(delta, _)| delta.header().seq > row.seq).unzip();
        ledger.objects.insert(key, Account { tail, times_ms, is_stranded: true, ..Account::new(row) });
    }
    Ok(())
}

fn read(path: &Path, scratch_folder: &Arc<Path>) -> io::Result<Vec<Record>> {
    let (mut file, mut records) = (BufReader::new(File::open(path)?), Vec::new());
    while !file.fill_buf()?.is_empty() {
        records.push(Record::read(&mut file, scratch_folder)?);
    }
    Ok(records)
}
