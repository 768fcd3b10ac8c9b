//! The store itself: which connection each call takes, and which membership it is made under.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use solid_engine::store::{
    CatalogRows, Chunk, ChunkHash, ChunkKey, FacetRow, HistoryRow, ImportChange, ImportRow, JournalPosition, KeyRange,
    Member, NodeId, ObjectRow, PlacementRow, ROWS_PER_CALL, Search, SharedStore, Standing, Store, StoreError,
};
use solid_protocol::{NamespaceId, ObjectKey};

use crate::backend::Backend;
use crate::imports::ImportTable;
use crate::journal::{self, Appender};
use crate::lane::{Lane, LaneId, node_value};
use crate::link::{Link, PATIENCE, Pool, no_turn};
use crate::statement::{Statement, damaged};
use crate::{OpenError, catalog, history, members, schema, tables};

/// Locks are taken in the order of these fields.
pub(crate) struct Database {
    appender: Mutex<Appender>,
    writer: Mutex<Lane>,
    renewal: Mutex<Link>,
    membership: Mutex<Membership>,
    readers: Pool,
    imports: ImportTable,
    /// Of the nodes that this one took over from another executor.
    former_executors: Mutex<BTreeMap<NodeId, NodeId>>,
}

#[derive(Clone, Copy)]
struct Membership {
    node: NodeId,
    lease: Duration,
    /// Up to this position the journal is deleted. Starting after it spares the server a walk over dead rows.
    trimmed: i64,
}

impl Database {
    pub fn open(backend: Arc<Backend>) -> Result<Self, OpenError> {
        let mut link = Link::new(&backend);
        schema::prepare(&mut link)?;
        Ok(Self {
            appender: Mutex::new(Appender::new(Lane::new(LaneId::Journal, Link::new(&backend)))),
            writer: Mutex::new(Lane::new(LaneId::Tables, Link::new(&backend))),
            renewal: Mutex::new(link),
            membership: Mutex::new(Membership { node: NodeId(0), lease: Duration::ZERO, trimmed: 0 }),
            readers: Pool::new(&backend),
            imports: ImportTable::default(),
            former_executors: Mutex::default(),
        })
    }

    fn membership(&self) -> Membership {
        *self.membership.lock()
    }

    fn appender(&self) -> Result<MutexGuard<'_, Appender>, StoreError> {
        self.appender.try_lock_for(PATIENCE).ok_or_else(no_turn)
    }

    /// Settled, so that no earlier write can change what is read through it.
    fn writer_for(&self, node: NodeId) -> Result<MutexGuard<'_, Lane>, StoreError> {
        let mut lane = self.writer.try_lock_for(PATIENCE).ok_or_else(no_turn)?;
        if lane.node() != node {
            return Err(StoreError::Fenced);
        }
        lane.settle()?;
        Ok(lane)
    }

    fn write<T>(&self, work: impl FnOnce(&mut Lane) -> Result<T, StoreError>) -> Result<T, StoreError> {
        work(&mut *self.writer_for(self.membership().node)?)
    }

    /// Runs `step` until it returns false. Other writes, a burial above all, get their turn in between.
    fn write_in_steps(
        &self,
        this: NodeId,
        mut step: impl FnMut(&mut Lane) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        loop {
            let mut lane = self.writer_for(this)?;
            if !step(&mut lane)? {
                return Ok(());
            }
            MutexGuard::unlock_fair(lane);
        }
    }
}

impl Store for Database {
    fn append(&self, batch: u64, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<(), StoreError> {
        self.appender()?.append(batch, fill)
    }

    fn last_batch(&self) -> Result<u64, StoreError> {
        self.appender()?.last_batch()
    }

    fn part_after(&self, position: JournalPosition) -> Result<Option<(JournalPosition, Vec<u8>)>, StoreError> {
        Ok(self.parts_after(self.membership().node, position, 1)?.pop())
    }

    fn trim(&self, batch: u64) -> Result<(), StoreError> {
        let Membership { node, trimmed, .. } = self.membership();
        let mut left = trimmed + 1..=journal::end_of(batch);
        self.write_in_steps(node, |lane| {
            if !journal::delete_some(lane, node, &mut left)? {
                return lane.check_fence().map(|()| false);
            }
            self.membership.lock().trimmed = left.start() - 1;
            Ok(true)
        })
    }

    fn object(&self, key: ObjectKey) -> Result<Option<ObjectRow>, StoreError> {
        Ok(self.objects(&[key])?.pop().map(|(_, row)| row))
    }

    fn objects(&self, keys: &[ObjectKey]) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        tables::objects(&self.readers, keys)
    }

    fn object_keys(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<ObjectKey>, StoreError> {
        tables::object_keys(&self.readers, after, limit)
    }

    fn find_objects(&self, search: &Search) -> Result<Vec<ObjectKey>, StoreError> {
        tables::find_objects(&self.readers, search)
    }

    fn count_objects(&self, range: KeyRange) -> Result<(i64, i64), StoreError> {
        tables::count_objects(&self.readers, range)
    }

    fn objects_with_alarms(&self) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        tables::all_alarms(&self.readers)
    }

    fn save_objects(&self, objects: &[(ObjectKey, ObjectRow)]) -> Result<(), StoreError> {
        self.write(|lane| tables::save_objects(lane, objects))
    }

    fn facet_number(&self, parent: ObjectKey, name: &str) -> Result<u32, StoreError> {
        let known = tables::named_facet(&mut &self.readers, parent, name)?;
        known.map_or_else(|| self.write(|lane| tables::add_facet(lane, parent, name)), Ok)
    }

    fn facets_of(&self, parent: ObjectKey) -> Result<Vec<(String, u32)>, StoreError> {
        tables::facets_of(&self.readers, parent)
    }

    fn facet_rows(&self, after: Option<ObjectKey>, limit: u32) -> Result<Vec<FacetRow>, StoreError> {
        tables::facet_rows(&self.readers, after, limit)
    }

    fn save_facets(&self, facets: &[FacetRow]) -> Result<(), StoreError> {
        self.write(|lane| tables::save_facets(lane, facets))
    }

    fn import_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<ImportRow>, StoreError> {
        self.imports.rows(&self.readers, keys)
    }

    fn import_range(&self, after: &[u8], last: &[u8], limit: u32) -> Result<Vec<ImportRow>, StoreError> {
        self.imports.range(&self.readers, after, last, limit)
    }

    fn change_import_rows(&self, change: ImportChange) -> Result<(), StoreError> {
        self.write(|lane| self.imports.change(lane, change))
    }

    fn history_keys(&self, first: &[u8], last: &[u8], limit: u32) -> Result<Vec<Vec<u8>>, StoreError> {
        history::keys(&self.readers, first, last, limit)
    }

    fn history_rows(&self, keys: &[Vec<u8>]) -> Result<Vec<HistoryRow>, StoreError> {
        history::rows(&self.readers, keys)
    }

    fn put_history(&self, rows: &[HistoryRow]) -> Result<(), StoreError> {
        self.write(|lane| history::put(lane, rows))
    }

    fn delete_history(&self, keys: &[Vec<u8>]) -> Result<(), StoreError> {
        let (this, mut groups) = (self.node(), keys.chunks(ROWS_PER_CALL));
        self.write_in_steps(this, |lane| {
            groups.next().map_or(Ok(false), |keys| history::delete(lane, keys).map(|()| true))
        })
    }

    fn is_vouched_for(&self, node: Option<NodeId>) -> Result<bool, StoreError> {
        let (this, node) = (self.node(), node.unwrap_or(self.node()));
        let former = self.former_executors.lock().get(&node).copied().unwrap_or(node);
        Ok(history::voucher(&self.readers, node)?.is_some_and(|voucher| voucher == this || voucher == former))
    }

    fn vouch_for(&self, node: Option<NodeId>, is_sound: bool) -> Result<(), StoreError> {
        self.write(|lane| history::vouch(lane, node.unwrap_or(lane.node()), is_sound))
    }

    fn catalog(&self) -> Result<CatalogRows, StoreError> {
        catalog::decode(&schema::read(&mut &self.readers, schema::CATALOG)?.bytes)
    }

    fn save_catalog(&self, before: &CatalogRows, next: &CatalogRows) -> Result<bool, StoreError> {
        let is_expected = |present: &schema::Document| Ok(catalog::decode(&present.bytes)? == *before);
        self.write(|lane| {
            if next == before {
                // A new version would make another node's save fail, though the catalog is still what it expects.
                lane.check_fence()?;
                return is_expected(&schema::read(&mut lane.link, schema::CATALOG)?);
            }
            schema::replace(lane, schema::CATALOG, &catalog::encode(next), is_expected)
        })
    }
}

impl SharedStore for Database {
    fn join(&self, address: &str, lease: Duration) -> Result<NodeId, StoreError> {
        let mut appender = self.appender()?;
        let mut writer = self.writer.try_lock_for(PATIENCE).ok_or_else(no_turn)?;
        let node = members::join(&mut *self.renewal.try_lock_for(PATIENCE).ok_or_else(no_turn)?, address, lease)?;
        appender.start(node);
        writer.start(node);
        *self.membership.lock() = Membership { node, lease, trimmed: 0 };
        Ok(node)
    }

    fn node(&self) -> NodeId {
        self.membership().node
    }

    fn renew(&self) -> Result<(), StoreError> {
        let Membership { node, lease, .. } = self.membership();
        if node == NodeId(0) {
            return Err(StoreError::Fenced);
        }
        let deadline = Instant::now() + PATIENCE.min(lease / 3);
        let mut link = self.renewal.try_lock_until(deadline).ok_or_else(no_turn)?;
        let reply = link.run_before(deadline, Statement::Renew, &[members::lease_value(lease), node_value(node)])?;
        if reply.has_matched { Ok(()) } else { Err(StoreError::Fenced) }
    }

    fn offer(&self, namespaces: &[NamespaceId]) -> Result<(), StoreError> {
        self.write(|lane| members::offer(lane, namespaces))
    }

    fn members(&self) -> Result<Vec<Member>, StoreError> {
        members::list(&mut &self.readers)
    }

    fn bury(&self, node: NodeId, known_stopped: bool) -> Result<bool, StoreError> {
        let take_over_from = |former| _ = self.former_executors.lock().insert(node, former);
        self.write(|lane| members::bury(lane, node, known_stopped, take_over_from))
    }

    fn parts_after(
        &self,
        node: NodeId,
        position: JournalPosition,
        limit: u32,
    ) -> Result<Vec<(JournalPosition, Vec<u8>)>, StoreError> {
        let this = self.membership();
        let trimmed = if node == this.node { this.trimmed } else { 0 };
        journal::read(&self.readers, node, journal::pack(position).max(trimmed), limit)
    }

    fn remove(&self, node: NodeId) -> Result<(), StoreError> {
        let this = self.membership().node;
        // No append of our own, late or new, may add to a journal that is being deleted.
        let mut appender = (node == this).then(|| self.appender()).transpose()?;
        if let Some(appender) = &mut appender {
            appender.lane.settle()?;
        } else if let Some(standing) = members::standing_of(&self.members()?, node)
            && standing != (Standing::Buried { executor: this })
        {
            self.writer_for(this)?.check_fence()?;
            return Err(StoreError::Database(format!("this node is not the executor of node {}", node.0)));
        }
        let mut left = 0..=i64::MAX;
        self.write_in_steps(this, |lane| journal::delete_some(lane, node, &mut left))?;
        history::vouch(&mut *self.writer_for(this)?, node, false)?;
        self.former_executors.lock().remove(&node);
        self.writer_for(this)?.write(Statement::RemoveNode, &[node_value(node)]).map(drop)
    }

    fn placement(&self, known_version: u64) -> Result<Option<PlacementRow>, StoreError> {
        let changed = schema::changed(&mut &self.readers, schema::PLACEMENT, known_version as i64)?;
        Ok(changed.map(|document| PlacementRow { version: document.version as u64, bytes: document.bytes }))
    }

    fn replace_placement(&self, next: &PlacementRow) -> Result<bool, StoreError> {
        let is_expected = |present: &schema::Document| Ok(present.version as u64 + 1 == next.version);
        self.write(|lane| schema::replace(lane, schema::PLACEMENT, &next.bytes, is_expected))
    }

    fn secret(&self) -> Result<[u8; 32], StoreError> {
        schema::read(&mut &self.readers, schema::SCHEMA)?.bytes.try_into().map_err(|_| damaged("secret"))
    }

    fn alarms_in(&self, namespace: NamespaceId, first_bytes: &[u8]) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        tables::alarms_in(&self.readers, namespace, first_bytes)
    }

    fn chunk_hashes(&self, first: ChunkKey, limit: u32) -> Result<Vec<(u32, ChunkHash)>, StoreError> {
        tables::chunk_hashes(&mut &self.readers, first, limit)
    }

    fn chunks(&self, keys: &[ChunkKey]) -> Result<Vec<Chunk>, StoreError> {
        tables::chunks(&self.readers, keys)
    }

    fn save_chunks(&self, chunks: &[Chunk]) -> Result<(), StoreError> {
        self.write(|lane| tables::save_chunks(lane, chunks))
    }

    fn cut_chunks(&self, mut first: ChunkKey) -> Result<(), StoreError> {
        self.write_in_steps(self.membership().node, |lane| tables::cut_some_chunks(lane, &mut first))
    }
}
