//! The default store: one SQLite file. The state folder's lock is its fence, so no write has to check a lease.

use std::io::{self, Write};
use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{CachedStatement, Connection, OpenFlags, OptionalExtension, Row, params};
use solid_protocol::{NamespaceId, ObjectId, ObjectKey};

use super::history_file::HistoryFile;
use super::part_files::{BatchFile, MIN_PART_BYTES, PartFiles};
use super::{
    CatalogRows, FacetRow, HistoryRow, ImportChange, ImportRow, JournalPosition, KeyRange, NamespaceRow, NodeId,
    ObjectRow, Search, Store, StoreError,
};

const PART_BITS: u32 = 20;
const MAX_PART: u32 = (1 << PART_BITS) - 1;

/// The write-ahead file is reused at its full size, because syncing an overwrite costs half as much as an append.
const WRITER_PRAGMAS: &str = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON;
    PRAGMA journal_size_limit=16777216";

pub struct EmbeddedStore {
    /// Apart from the writer, so that loading an object never waits for a sync.
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    part_files: PartFiles,
    history: HistoryFile,
}

impl EmbeddedStore {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // "unix-excl" keeps other processes out, and so needs no system call to lock each transaction.
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
        let connect = || Connection::open_with_flags_and_vfs(path, flags, c"unix-excl");
        let part_files = PartFiles { folder: path.with_file_name("journal") };
        std::fs::create_dir_all(&part_files.folder)?;
        let writer = connect()?;
        writer.execute_batch(WRITER_PRAGMAS)?;
        // This always writes, so whatever an earlier process left readable is durable afterwards.
        writer.execute_batch(include_str!("embedded.sql"))?;
        let history = HistoryFile::new(path.with_file_name("history.sqlite"), last_batch(&writer)?);
        Ok(Self { reader: Mutex::new(connect()?), writer: Mutex::new(writer), part_files, history })
    }

    pub(crate) fn stop_syncing(&self) -> Result<(), StoreError> {
        self.history.stop_syncing();
        Ok(self.writer.lock().pragma_update(None, "synchronous", "OFF")?)
    }

    /// Makes writes fail as they do on a full disk, once the file is `pages` long.
    #[cfg(test)]
    pub(crate) fn limit_pages(&self, pages: u32) {
        self.writer.lock().pragma_update(None, "max_page_count", pages).unwrap();
    }

    fn write(&self, work: impl FnOnce(&Connection) -> Result<(), StoreError>) -> Result<(), StoreError> {
        let writer = self.writer.lock();
        let run = |sql| writer.prepare_cached(sql)?.execute([]).map(drop);
        let outcome = (|| {
            run("BEGIN IMMEDIATE")?;
            work(&writer)?;
            Ok(run("COMMIT")?)
        })();
        if !writer.is_autocommit() {
            run("ROLLBACK")?;
        }
        outcome
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        convert: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        Ok(self.reader.lock().prepare_cached(sql)?.query_map(parameters, convert)?.collect::<Result<_, _>>()?)
    }
}

impl Store for EmbeddedStore {
    fn append(&self, batch: u64, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<(), StoreError> {
        self.write(|writer| {
            let insert = writer.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?)")?;
            let mut parts =
                Parts { insert, file: self.part_files.begin(batch), next: JournalPosition { batch, part: 0 } };
            fill(&mut parts)?;
            Ok(parts.file.sync()?)
        })
    }

    fn last_batch(&self) -> Result<u64, StoreError> {
        last_batch(&self.writer.lock())
    }

    fn part_after(&self, position: JournalPosition) -> Result<Option<(JournalPosition, Vec<u8>)>, StoreError> {
        let reader = self.reader.lock();
        let mut select = reader.prepare_cached("SELECT * FROM journal WHERE position > ? ORDER BY position LIMIT 1")?;
        let part = select.query_row([pack(position)], |row| row.try_into()).optional()?;
        let read = |(rowid, bytes, offset, length): (i64, Option<Vec<u8>>, Option<i64>, Option<i64>)| {
            let (position, offset, length) = (unpack(rowid), offset.unwrap_or(0) as u64, length.unwrap_or(0) as usize);
            Ok((position, bytes.map_or_else(|| self.part_files.read(position.batch, offset, length), Ok)?))
        };
        part.map(read).transpose()
    }

    fn trim(&self, batch: u64) -> Result<(), StoreError> {
        self.write(|writer| {
            let last = pack(JournalPosition { batch, part: MAX_PART });
            writer.execute("DELETE FROM journal WHERE position <= ?", [last])?;
            writer.execute("UPDATE node SET trimmed_batch = ?", [batch as i64])?;
            Ok(())
        })?;
        Ok(self.part_files.remove_up_to(batch)?)
    }

    fn object(&self, key: ObjectKey) -> Result<Option<ObjectRow>, StoreError> {
        let sql = "SELECT * FROM objects WHERE (namespace, id, facet) = (?, ?, ?)";
        Ok(self.rows(sql, (key.namespace.0, key.id.0, key.facet), object_row)?.pop())
    }

    fn object_keys(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<ObjectKey>, StoreError> {
        let (namespace, id, facet) = columns_before(after);
        let sql = "SELECT namespace, id, facet FROM objects WHERE (namespace, id, facet) > (?, ?, ?)
            ORDER BY namespace, id, facet LIMIT ?";
        self.rows(sql, (namespace, id, facet, limit), object_key)
    }

    fn find_objects(&self, search: &Search) -> Result<Vec<ObjectKey>, StoreError> {
        let Search { text, by_id: [low, high], within: [first, last], limit } = search;
        let sql = "SELECT namespace, id, facet FROM objects WHERE namespace = ?1 AND id BETWEEN ?2 AND ?3
            AND (id > ?2 OR facet >= ?4) AND pages > 0 AND (id BETWEEN ?5 AND ?6 OR instr(name, ?7) > 0)
            ORDER BY id, facet LIMIT ?8";
        let values = (first.namespace.0, first.id.0, last.id.0, first.facet, low.id.0, high.id.0, text, limit);
        self.rows(sql, values, object_key)
    }

    fn count_objects(&self, [first, last]: KeyRange) -> Result<(i64, i64), StoreError> {
        let sql = "SELECT coalesce(sum(facet = 0), 0), coalesce(sum(pages), 0) FROM objects
            WHERE namespace = ? AND id BETWEEN ? AND ? AND pages > 0";
        Ok(self.rows(sql, (first.namespace.0, first.id.0, last.id.0), |row| row.try_into())?.pop().unwrap_or_default())
    }

    fn objects_with_alarms(&self) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        let sql = "SELECT * FROM objects INDEXED BY objects_by_alarm WHERE alarm_ms IS NOT NULL";
        self.rows(sql, [], |row| Ok((object_key(row)?, object_row(row)?)))
    }

    fn save_objects(&self, objects: &[(ObjectKey, ObjectRow)]) -> Result<(), StoreError> {
        self.write(|writer| {
            let mut replace = writer.prepare_cached("REPLACE INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)")?;
            for (key, row) in objects {
                let ObjectRow { name, seq, pages, alarm_ms } = row;
                replace.execute(params![key.namespace.0, key.id.0, key.facet, name, *seq as i64, pages, alarm_ms])?;
            }
            Ok(())
        })
    }

    fn facet_number(&self, parent: ObjectKey, name: &str) -> Result<u32, StoreError> {
        let facet = (parent.namespace.0, parent.id.0, parent.facet, name);
        let select = "SELECT facet FROM facets WHERE (namespace, id, parent, name) = (?, ?, ?, ?)";
        let insert = "INSERT OR IGNORE INTO facets
            SELECT ?1, ?2, ?3, ?4, coalesce(max(facet), 0) + 1 FROM facets WHERE (namespace, id) = (?1, ?2)";
        loop {
            if let Some(number) = self.rows(select, facet, |row| row.get(0))?.pop() {
                return Ok(number);
            }
            self.write(|writer| Ok(writer.prepare_cached(insert)?.execute(facet).map(drop)?))?;
        }
    }

    fn facets_of(&self, parent: ObjectKey) -> Result<Vec<(String, u32)>, StoreError> {
        let sql = "SELECT name, facet FROM facets WHERE (namespace, id, parent) = (?, ?, ?)";
        self.rows(sql, (parent.namespace.0, parent.id.0, parent.facet), |row| row.try_into())
    }

    fn facet_rows(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<FacetRow>, StoreError> {
        let (namespace, id, facet) = columns_before(after);
        let sql = "SELECT namespace, id, facet, parent, name FROM facets WHERE (namespace, id, facet) > (?, ?, ?)
            ORDER BY namespace, id, facet LIMIT ?";
        let convert = |row: &Row| Ok(FacetRow { key: object_key(row)?, parent: row.get(3)?, name: row.get(4)? });
        self.rows(sql, (namespace, id, facet, limit), convert)
    }

    fn save_facets(&self, facets: &[FacetRow]) -> Result<(), StoreError> {
        self.write(|writer| {
            let mut replace = writer.prepare_cached("REPLACE INTO facets VALUES (?, ?, ?, ?, ?)")?;
            for FacetRow { key, parent, name } in facets {
                replace.execute(params![key.namespace.0, key.id.0, parent, name, key.facet])?;
            }
            Ok(())
        })
    }

    fn import_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<ImportRow>, StoreError> {
        let mut found = Vec::new();
        for key in keys {
            found.extend(self.rows("SELECT * FROM imports WHERE key = ?", [key], |row| ImportRow::try_from(row))?);
        }
        Ok(found)
    }

    fn import_range(&self, after: &[u8], last: &[u8], limit: u32) -> Result<Vec<ImportRow>, StoreError> {
        let sql = "SELECT * FROM imports WHERE key > ? AND key <= ? ORDER BY key LIMIT ?";
        self.rows(sql, (after, last, limit), |row| row.try_into())
    }

    fn change_import_rows(&self, change: ImportChange) -> Result<(), StoreError> {
        self.write(|writer| {
            let save = |sql, rows: &[ImportRow]| {
                rows.iter().try_for_each(|(key, value)| writer.prepare_cached(sql)?.execute([key, value]).map(drop))
            };
            let delete = |key| writer.prepare_cached("DELETE FROM imports WHERE key = ?")?.execute([key]).map(drop);
            Ok(match change {
                ImportChange::Add(rows) => save("INSERT OR IGNORE INTO imports VALUES (?, ?)", rows),
                ImportChange::Put(rows) => save("REPLACE INTO imports VALUES (?, ?)", rows),
                ImportChange::Delete(keys) => keys.iter().try_for_each(delete),
            }?)
        })
    }

    fn history_keys(&self, first: &[u8], last: &[u8], limit: u32) -> Result<Vec<Vec<u8>>, StoreError> {
        self.history.keys(first, last, limit)
    }

    fn history_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<HistoryRow>, StoreError> {
        self.history.rows(keys)
    }

    fn put_history(&self, rows: &[HistoryRow]) -> Result<(), StoreError> {
        let last_batch = last_batch(&self.reader.lock())?;
        self.history.put(rows, last_batch)
    }

    fn delete_history(&self, keys: &[Vec<u8>]) -> Result<(), StoreError> {
        self.history.delete(keys)
    }

    fn is_vouched_for(&self, _: Option<NodeId>) -> Result<bool, StoreError> {
        Ok(!self.rows("SELECT 1 FROM vouched JOIN node USING (starts)", [], |_| Ok(()))?.is_empty())
    }

    fn vouch_for(&self, _: Option<NodeId>, is_sound: bool) -> Result<(), StoreError> {
        let sql =
            if is_sound { "REPLACE INTO vouched SELECT 1, starts FROM node" } else { "DELETE FROM vouched WHERE id" };
        self.write(|writer| Ok(writer.execute_batch(sql)?))
    }

    fn catalog(&self) -> Result<CatalogRows, StoreError> {
        let namespaces = self.rows("SELECT * FROM namespaces ORDER BY id", [], |row| {
            let (id, worker, class, former_class, unique_key, folder, retired) = row.try_into()?;
            Ok(NamespaceRow { id: NamespaceId(id), worker, class, former_class, unique_key, folder, retired })
        })?;
        let migrations = self.rows("SELECT * FROM migrations ORDER BY rowid", [], |row| row.try_into())?;
        Ok(CatalogRows { namespaces, migrations })
    }

    fn save_catalog(&self, before: &CatalogRows, catalog: &CatalogRows) -> Result<bool, StoreError> {
        if self.catalog()? != *before {
            return Ok(false);
        }
        let saved = self.write(|writer| {
            writer.execute_batch("DELETE FROM namespaces; DELETE FROM migrations")?;
            for NamespaceRow { id, worker, class, former_class, unique_key, folder, retired } in &catalog.namespaces {
                writer.prepare_cached("INSERT INTO namespaces VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(params![
                    id.0,
                    worker,
                    class,
                    former_class,
                    unique_key,
                    folder,
                    retired
                ])?;
            }
            for (worker, tag) in &catalog.migrations {
                writer.prepare_cached("INSERT INTO migrations VALUES (?, ?)")?.execute([worker, tag])?;
            }
            Ok(())
        });
        saved.map(|()| true)
    }
}

fn last_batch(connection: &Connection) -> Result<u64, StoreError> {
    let sql = "SELECT max(trimmed_batch, coalesce((SELECT max(position) FROM journal), 0) >> ?) FROM node";
    Ok(connection.query_row(sql, [PART_BITS], |row| row.get::<_, i64>(0))? as u64)
}

struct Parts<'a> {
    insert: CachedStatement<'a>,
    file: BatchFile<'a>,
    next: JournalPosition,
}

impl Write for Parts<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.next.part > MAX_PART {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let row = match bytes.len() {
            ..MIN_PART_BYTES => (pack(self.next), Some(bytes), None, None),
            length => (pack(self.next), None, Some(self.file.push(bytes)? as i64), Some(length as i64)),
        };
        self.insert.execute(row).map_err(io::Error::other)?;
        self.next.part += 1;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// As a rowid, a position needs no index, so a small batch dirties one page.
fn pack(position: JournalPosition) -> i64 {
    (position.batch << PART_BITS | u64::from(position.part)) as i64
}

fn unpack(rowid: i64) -> JournalPosition {
    JournalPosition { batch: rowid as u64 >> PART_BITS, part: rowid as u32 & MAX_PART }
}

/// With no key, values that sort before every row.
fn columns_before(key: Option<ObjectKey>) -> (i64, [u8; 32], u32) {
    key.map_or((-1, [0; 32], 0), |key| (key.namespace.0.into(), key.id.0, key.facet))
}

fn object_key(row: &Row) -> rusqlite::Result<ObjectKey> {
    Ok(ObjectKey { namespace: NamespaceId(row.get(0)?), id: ObjectId(row.get(1)?), facet: row.get(2)? })
}

fn object_row(row: &Row) -> rusqlite::Result<ObjectRow> {
    Ok(ObjectRow { name: row.get(3)?, seq: row.get::<_, i64>(4)? as u64, pages: row.get(5)?, alarm_ms: row.get(6)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_any_size_come_back_in_order_and_go_with_a_trim() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(7));
        let store = EmbeddedStore::open(&folder.path().join("store.sqlite")).unwrap();
        let mut committed = Vec::new();
        for batch in 1..=12 {
            for fails in [random.bool(), false] {
                let mut part = || vec![random.u8(..); random.choice([1, MIN_PART_BYTES - 1, MIN_PART_BYTES]).unwrap()];
                let parts = [part(), part(), part()];
                let appended = store.append(batch, &|out| {
                    parts.iter().try_for_each(|part| out.write_all(part))?;
                    if fails { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
                });
                assert_eq!(appended.is_err(), fails);
                if !fails {
                    committed.extend(parts);
                    break;
                }
            }
        }
        store.trim(4).unwrap();
        let next = |position| store.part_after(position).unwrap();
        let read = std::iter::successors(next(JournalPosition::default()), |(position, _)| next(*position));
        assert!(read.map(|(_, bytes)| bytes).eq(committed.drain(4 * 3..)));
        store.trim(12).unwrap();
        assert_eq!(std::fs::read_dir(folder.path().join("journal")).unwrap().count(), 0);
    }

    #[test]
    fn every_commit_is_synced() {
        let folder = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(&folder.path().join("store.sqlite")).unwrap();
        let sql = "SELECT * FROM pragma_journal_mode, pragma_synchronous";
        let modes: (String, i64) = store.writer.lock().query_row(sql, [], |row| row.try_into()).unwrap();
        assert_eq!(modes, ("wal".into(), 2));
    }
}
