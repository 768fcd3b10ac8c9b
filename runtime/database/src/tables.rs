//! Objects, facets and chunks. Each table's key is one big-endian byte string, so byte order is the order of keys.

use std::collections::BTreeMap;

use solid_engine::store::{
    Chunk, ChunkHash, ChunkKey, FacetRow, KeyRange, ObjectRow, ROWS_PER_CALL, Search, StoreError,
};
use solid_protocol::{NamespaceId, ObjectId, ObjectKey};

use crate::lane::Lane;
use crate::link::Reader;
use crate::statement::Value::{Bytes, Int, Null};
use crate::statement::{Row, Statement, Value, damaged};

const PAGE_ROWS: u32 = 2048;
const LAST_KEY: [u8; 40] = [u8::MAX; 40];

fn key_bytes(key: ObjectKey) -> Vec<u8> {
    [&key.namespace.0.to_be_bytes()[..], &key.id.0, &key.facet.to_be_bytes()].concat()
}

fn chunk_key_bytes(key: ChunkKey) -> Vec<u8> {
    [&key_bytes(key.object)[..], &key.index.to_be_bytes()].concat()
}

/// Returns what follows it, too.
fn split_key(bytes: &[u8]) -> Option<(ObjectKey, &[u8])> {
    let (namespace, rest) = bytes.split_first_chunk()?;
    let (id, rest) = rest.split_first_chunk()?;
    let (facet, rest) = rest.split_first_chunk()?;
    let namespace = NamespaceId(u32::from_be_bytes(*namespace));
    Some((ObjectKey { namespace, id: ObjectId(*id), facet: u32::from_be_bytes(*facet) }, rest))
}

fn object_key(row: &mut Row) -> Result<ObjectKey, StoreError> {
    split_key(&row.bytes::<[u8; 40]>()?).map(|(key, _)| key).ok_or_else(|| damaged("key"))
}

fn chunk_key(row: &mut Row) -> Result<ChunkKey, StoreError> {
    let bytes @ [.., a, b, c, d]: [u8; 44] = row.bytes()?;
    let index = u32::from_be_bytes([a, b, c, d]);
    split_key(&bytes).map(|(object, _)| ChunkKey { object, index }).ok_or_else(|| damaged("key"))
}

fn object(row: &mut Row) -> Result<(ObjectKey, ObjectRow), StoreError> {
    let (key, name, alarm_ms) = (object_key(row)?, row.optional_text()?.map(Into::into), row.optional_int()?);
    Ok((key, ObjectRow { name, alarm_ms, seq: row.int::<i64>()? as u64, pages: row.int()? }))
}

pub(crate) fn look_up<T>(
    mut reader: impl Reader,
    statement: Statement,
    keys: impl Iterator<Item = Vec<u8>>,
    convert: fn(&mut Row) -> Result<T, StoreError>,
) -> Result<Vec<T>, StoreError> {
    let (keys, mut found) = (Vec::from_iter(keys), Vec::new());
    for keys in keys.chunks(ROWS_PER_CALL) {
        found.extend(reader.read(statement, &Vec::from_iter(keys.iter().map(|key| Bytes(key))), convert)?);
    }
    Ok(found)
}

/// `rows` are each a key and the other columns. Of two with the same key, the later one counts.
pub(crate) fn save<'a, const N: usize>(
    lane: &mut Lane,
    statement: Statement,
    rows: impl Iterator<Item = (Vec<u8>, [Value<'a>; N])>,
) -> Result<(), StoreError> {
    let rows = Vec::from_iter(BTreeMap::from_iter(rows));
    if rows.is_empty() {
        return lane.check_fence();
    }
    for rows in rows.chunks(ROWS_PER_CALL) {
        let values = rows.iter().flat_map(|(key, columns)| [Bytes(key)].into_iter().chain(*columns));
        lane.write(statement, &Vec::from_iter(values))?;
    }
    Ok(())
}

pub(crate) fn objects(reader: impl Reader, keys: &[ObjectKey]) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
    look_up(reader, Statement::Objects, keys.iter().copied().map(key_bytes), object)
}

pub(crate) fn object_keys(
    mut reader: impl Reader,
    after: Option<ObjectKey>,
    limit: u32,
) -> Result<Vec<ObjectKey>, StoreError> {
    let after = after.map(key_bytes).unwrap_or_default();
    reader.read(Statement::ObjectKeys, &[Bytes(&after), Int(limit.into())], object_key)
}

pub(crate) fn find_objects(mut reader: impl Reader, search: &Search) -> Result<Vec<ObjectKey>, StoreError> {
    let ([first, last], [low, high]) = (search.within.map(key_bytes), search.by_id.map(key_bytes));
    let (text, limit) = (Bytes(search.text.as_bytes()), Int(search.limit.into()));
    reader.read(
        Statement::FindObjects,
        &[Bytes(&first), Bytes(&last), Bytes(&low), Bytes(&high), text, limit],
        object_key,
    )
}

pub(crate) fn count_objects(mut reader: impl Reader, range: KeyRange) -> Result<(i64, i64), StoreError> {
    let [first, last] = range.map(key_bytes);
    let counts =
        reader.read(Statement::CountObjects, &[Bytes(&first), Bytes(&last)], |row| Ok((row.int()?, row.int()?)));
    Ok(counts?.pop().unwrap_or_default())
}

pub(crate) fn save_objects(lane: &mut Lane, objects: &[(ObjectKey, ObjectRow)]) -> Result<(), StoreError> {
    let rows = objects.iter().map(|(key, row)| {
        let name = row.name.as_ref().map_or(Null, |name| Bytes(name.as_bytes()));
        (key_bytes(*key), [name, row.alarm_ms.map_or(Null, Int), Int(row.seq as i64), Int(row.pages.into())])
    });
    save(lane, Statement::SaveObjects, rows)
}

/// Reads the objects that have alarms, a page at a time. `skip_to` gives the first wanted key from a key on.
fn alarms(
    mut reader: impl Reader,
    last: &[u8],
    skip_to: impl Fn(Vec<u8>) -> Option<Vec<u8>>,
) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
    let (mut found, mut next) = (Vec::new(), skip_to(Vec::new()));
    while let Some(first) = next {
        let page = reader.read(Statement::Alarms, &[Bytes(&first), Bytes(last), Int(PAGE_ROWS.into())], object)?;
        let just_after = |(key, _): &(ObjectKey, _)| skip_to([key_bytes(*key), vec![0]].concat());
        next = page.get(PAGE_ROWS as usize - 1).and_then(just_after);
        found.extend(page.into_iter().filter(|(key, _)| skip_to(key_bytes(*key)) == Some(key_bytes(*key))));
    }
    Ok(found)
}

pub(crate) fn all_alarms(reader: impl Reader) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
    alarms(reader, &LAST_KEY, Some)
}

/// One statement when alarms are few, however scattered `first_bytes` are.
pub(crate) fn alarms_in(
    reader: impl Reader,
    namespace: NamespaceId,
    first_bytes: &[u8],
) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
    let last = key_bytes(ObjectKey { namespace, id: ObjectId([u8::MAX; 32]), facet: u32::MAX });
    alarms(reader, &last, |key| {
        let present = key.get(4).copied();
        let wanted = first_bytes.iter().copied().filter(|byte| Some(*byte) >= present).min()?;
        Some(if Some(wanted) == present { key } else { [&last[..4], &[wanted]].concat() })
    })
}

/// The first and last key that a facet of the same object as `key` can have.
fn family(key: ObjectKey) -> [Vec<u8>; 2] {
    [0, u32::MAX].map(|facet| key_bytes(ObjectKey { facet, ..key }))
}

pub(crate) fn named_facet(reader: &mut impl Reader, parent: ObjectKey, name: &str) -> Result<Option<u32>, StoreError> {
    let [first, last] = family(parent);
    let values = [Bytes(&first), Bytes(&last), Int(parent.facet.into()), Bytes(name.as_bytes())];
    Ok(reader.read(Statement::NamedFacet, &values, object_key)?.pop().map(|key| key.facet))
}

/// Only the object's owner numbers its facets, so holding the lane is enough to keep two from getting one number.
pub(crate) fn add_facet(lane: &mut Lane, parent: ObjectKey, name: &str) -> Result<u32, StoreError> {
    if let Some(number) = named_facet(&mut lane.link, parent, name)? {
        return Ok(number);
    }
    let [first, last] = family(parent);
    let last = lane.link.read(Statement::LastFacet, &[Bytes(&first), Bytes(&last)], object_key)?.pop();
    let facet = last.map_or(0, |key| key.facet).checked_add(1).ok_or_else(|| damaged("facet number"))?;
    save_facets(lane, &[FacetRow { key: ObjectKey { facet, ..parent }, parent: parent.facet, name: name.into() }])?;
    Ok(facet)
}

fn facets(reader: &mut impl Reader, after: &[u8], last: &[u8], limit: u32) -> Result<Vec<FacetRow>, StoreError> {
    reader.read(Statement::Facets, &[Bytes(after), Bytes(last), Int(limit.into())], |row| {
        Ok(FacetRow { key: object_key(row)?, name: row.text()?, parent: row.int()? })
    })
}

pub(crate) fn facets_of(mut reader: impl Reader, parent: ObjectKey) -> Result<Vec<(String, u32)>, StoreError> {
    let [root, last] = family(parent);
    let family = facets(&mut reader, &root, &last, u32::MAX)?.into_iter();
    Ok(family.filter(|row| row.parent == parent.facet).map(|row| (row.name, row.key.facet)).collect())
}

pub(crate) fn facet_rows(
    mut reader: impl Reader,
    after: Option<ObjectKey>,
    limit: u32,
) -> Result<Vec<FacetRow>, StoreError> {
    facets(&mut reader, &after.map(key_bytes).unwrap_or_default(), &LAST_KEY, limit)
}

pub(crate) fn save_facets(lane: &mut Lane, facets: &[FacetRow]) -> Result<(), StoreError> {
    let rows = facets.iter().map(|row| (key_bytes(row.key), [Bytes(row.name.as_bytes()), Int(row.parent.into())]));
    save(lane, Statement::SaveFacets, rows)
}

pub(crate) fn chunks(reader: impl Reader, keys: &[ChunkKey]) -> Result<Vec<Chunk>, StoreError> {
    look_up(reader, Statement::Chunks, keys.iter().copied().map(chunk_key_bytes), |row| {
        Ok(Chunk { key: chunk_key(row)?, bytes: row.bytes()?, hash: row.bytes()? })
    })
}

pub(crate) fn chunk_hashes(
    reader: &mut impl Reader,
    first: ChunkKey,
    limit: u32,
) -> Result<Vec<(u32, ChunkHash)>, StoreError> {
    let [first, last] = [first, ChunkKey { index: u32::MAX, ..first }].map(chunk_key_bytes);
    let values = [Bytes(&first), Bytes(&last), Int(limit.into())];
    reader.read(Statement::ChunkHashes, &values, |row| Ok((chunk_key(row)?.index, row.bytes()?)))
}

pub(crate) fn save_chunks(lane: &mut Lane, chunks: &[Chunk]) -> Result<(), StoreError> {
    let rows = chunks.iter().map(|chunk| (chunk_key_bytes(chunk.key), [Bytes(&chunk.bytes), Bytes(&chunk.hash)]));
    save(lane, Statement::SaveChunks, rows)
}

/// Deletes some chunks from `first` on, and moves `first` past them. Says whether there may be more.
pub(crate) fn cut_some_chunks(lane: &mut Lane, first: &mut ChunkKey) -> Result<bool, StoreError> {
    let found = chunk_hashes(&mut lane.link, *first, ROWS_PER_CALL as u32)?;
    let last_index = found.get(ROWS_PER_CALL - 1).map_or(u32::MAX, |(index, _)| *index);
    let [from, to] = [*first, ChunkKey { index: last_index, ..*first }].map(chunk_key_bytes);
    lane.write(Statement::DeleteChunks, &[Bytes(&from), Bytes(&to)])?;
    first.index = last_index.saturating_add(1);
    Ok(last_index < u32::MAX)
}
