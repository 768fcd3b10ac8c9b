//! What the engine needs of a database that several nodes share.
//!
//! **The fence.** Each write but [`SharedStore::renew`] commits only while this node is a member that nobody has buried,
//! and fails with [`StoreError::Fenced`] otherwise. Once [`SharedStore::bury`] has returned, no write of the buried
//! node can commit, not even one that is under way.
//!
//! **No late writes.** A write that returned `Err` may have committed or not, but it never takes effect after a later
//! one: [`Store::last_batch`] and [`Store::append`] end the chances of any earlier `append`, and each other write ends
//! those of any earlier other write.
//!
//! **No long waits.** Every call returns within a few seconds, whatever the network or a stalled node does, and a
//! broken connection is replaced by the next call. A renewal, an append, another write and a few reads can run at once.

use std::time::Duration;

use solid_protocol::{NamespaceId, ObjectKey};

use super::{JournalPosition, ObjectRow, Store, StoreError};

/// One membership of one process. It is never given out twice, and never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Live,
    /// Its lease has run out by the database's clock. It may still renew it.
    Expired,
    /// It can never write again. The `executor` is to fold its journal and remove it.
    Buried {
        executor: NodeId,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub id: NodeId,
    /// Where its peers reach it, as `host:port`.
    pub address: String,
    /// The classes whose objects it offers to run.
    pub namespaces: Vec<NamespaceId>,
    pub standing: Standing,
    /// Since it joined, by the database's clock.
    pub age: Duration,
}

/// Which node owns which objects, in a form that the store does not read. Version 0 is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlacementRow {
    pub version: u64,
    pub bytes: Vec<u8>,
}

/// One piece of an object's base image. They count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChunkKey {
    pub object: ObjectKey,
    pub index: u32,
}

pub type ChunkHash = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub key: ChunkKey,
    pub hash: ChunkHash,
    /// Already compressed, and under 20 KB.
    pub bytes: Vec<u8>,
}

/// The journal methods of [`Store`] are about this node's own journal, which starts empty at each `join`. Callers pass
/// at most [`super::ROWS_PER_CALL`] keys, rows or chunks at once.
pub trait SharedStore: Store {
    /// Becomes a new member, which offers no classes yet. An earlier membership is left to be buried.
    fn join(&self, address: &str, lease: Duration) -> Result<NodeId, StoreError>;

    /// What the last `join` returned.
    fn node(&self) -> NodeId;

    /// Makes the lease end its whole length from now. Fails as `Fenced` once this node is buried, and gives up within a
    /// third of the lease.
    fn renew(&self) -> Result<(), StoreError>;

    fn offer(&self, namespaces: &[NamespaceId]) -> Result<(), StoreError>;

    /// In order of id. Like every read, it needs no membership.
    fn members(&self) -> Result<Vec<Member>, StoreError>;

    /// Fences `node` and makes this node its executor. Returns false, and changes nothing, if `node` is gone, if it is
    /// live and not `known_stopped`, or if it has another executor that is an unburied member. A node that has stalled
    /// in the middle of a write holds this up for well under a second.
    fn bury(&self, node: NodeId, known_stopped: bool) -> Result<bool, StoreError>;

    /// Up to `limit` parts of `node`'s journal after `position`, in order, and fewer once they make a few megabytes.
    /// None of a batch that did not commit.
    fn parts_after(
        &self,
        node: NodeId,
        position: JournalPosition,
        limit: u32,
    ) -> Result<Vec<(JournalPosition, Vec<u8>)>, StoreError>;

    /// Deletes a node that this one is the executor of, or this node itself, with its journal. If it is interrupted,
    /// what is left of the journal is its newest batches, whole.
    fn remove(&self, node: NodeId) -> Result<(), StoreError>;

    /// `None` if its version is still `known_version`.
    fn placement(&self, known_version: u64) -> Result<Option<PlacementRow>, StoreError>;

    /// Stores `next` if the present version is the one before it, and says whether it was.
    fn replace_placement(&self, next: &PlacementRow) -> Result<bool, StoreError>;

    /// What peers prove that they know. It is random, and made with the schema.
    fn secret(&self) -> Result<[u8; 32], StoreError>;

    /// Those with an alarm among the objects of `namespace` whose id starts with one of `first_bytes`.
    fn alarms_in(&self, namespace: NamespaceId, first_bytes: &[u8]) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError>;

    /// The index and hash of up to `limit` chunks of one object, in order, starting at `first`. `limit` may be 8,192.
    fn chunk_hashes(&self, first: ChunkKey, limit: u32) -> Result<Vec<(u32, ChunkHash)>, StoreError>;

    /// The chunks that exist, in any order.
    fn chunks(&self, keys: &[ChunkKey]) -> Result<Vec<Chunk>, StoreError>;

    /// Adds or replaces them.
    fn save_chunks(&self, chunks: &[Chunk]) -> Result<(), StoreError>;

    /// Deletes `first` and all later chunks of its object. It need not be atomic.
    fn cut_chunks(&self, first: ChunkKey) -> Result<(), StoreError>;
}
