//! History's rows. They are in `solid_chunks`, under keys that no object has, so that a database needs no new table and
//! nodes that know nothing of them can run beside those that do.

use solid_engine::store::{HistoryRow, NodeId, StoreError};

use crate::lane::Lane;
use crate::link::Reader;
use crate::statement::Statement;
use crate::statement::Value::{Bytes, Int};
use crate::tables;

/// A chunk's key starts with its namespace, and those count from 1.
const HISTORY: u8 = 0xff;
const VOUCHERS: u8 = 0xfe;
/// The rows have their own checksums.
const NO_HASH: &[u8] = &[0; 16];

fn stored_key(key: &[u8]) -> Vec<u8> {
    [&[HISTORY], key].concat()
}

pub(crate) fn keys(mut reader: impl Reader, first: &[u8], last: &[u8], limit: u32) -> Result<Vec<Vec<u8>>, StoreError> {
    let values = [Bytes(&stored_key(first)), Bytes(&stored_key(last)), Int(limit.into())];
    reader.read(Statement::ChunkHashes, &values, |row| Ok(row.bytes::<Vec<u8>>()?.split_off(1)))
}

pub(crate) fn rows(reader: impl Reader, keys: &[Vec<u8>]) -> Result<Vec<HistoryRow>, StoreError> {
    tables::look_up(reader, Statement::Chunks, keys.iter().map(|key| stored_key(key)), |row| {
        Ok((row.bytes::<Vec<u8>>()?.split_off(1), row.bytes()?))
    })
}

pub(crate) fn put(lane: &mut Lane, rows: &[HistoryRow]) -> Result<(), StoreError> {
    let rows = rows.iter().map(|(key, value)| (stored_key(key), [Bytes(value), Bytes(NO_HASH)]));
    tables::save(lane, Statement::SaveChunks, rows)
}

pub(crate) fn delete(lane: &mut Lane, keys: &[Vec<u8>]) -> Result<(), StoreError> {
    tables::save(lane, Statement::DeleteChunkKeys, keys.iter().map(|key| (stored_key(key), [])))
}

fn voucher_key(journal: NodeId) -> Vec<u8> {
    [&[VOUCHERS][..], &journal.0.to_be_bytes()].concat()
}

/// The last node to vouch for that node's journal.
pub(crate) fn voucher(reader: impl Reader, journal: NodeId) -> Result<Option<NodeId>, StoreError> {
    let found = tables::look_up(reader, Statement::Chunks, [voucher_key(journal)].into_iter(), |row| {
        row.bytes::<Vec<u8>>()?;
        Ok(NodeId(u64::from_be_bytes(row.bytes()?)))
    });
    Ok(found?.pop())
}

pub(crate) fn vouch(lane: &mut Lane, journal: NodeId, is_sound: bool) -> Result<(), StoreError> {
    let (key, this) = (voucher_key(journal), lane.node().0.to_be_bytes());
    match is_sound {
        true => tables::save(lane, Statement::SaveChunks, [(key, [Bytes(&this), Bytes(NO_HASH)])].into_iter()),
        false => tables::save(lane, Statement::DeleteChunkKeys, [(key, [])].into_iter()),
    }
}
