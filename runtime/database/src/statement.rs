//! All that the store asks of a database, and the values that go in and out.

use solid_engine::store::StoreError;

/// The epoch of a buried node's fences. No lane reaches it, and none can raise it.
pub(crate) const BURIED_EPOCH: i64 = i64::MAX;

/// The low bits of a journal position, which number the parts of a batch.
pub(crate) const PART_BITS: u32 = 20;

/// Each says what it takes, in order, and what rows it gives. A range is `first, last`, and includes both.
///
/// A *fenced* one also takes `node, lane, epoch` at the end. It changes nothing unless that row of `solid_fences` exists,
/// and keeps the row locked until it commits. It may take any number of `[rows]` where that is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statement {
    /// `name, known_version` -> `version, bytes`, if the version is another.
    Document,
    /// Fenced. `bytes, name, version`: replaces that version by the next.
    ReplaceDocument,
    /// `id`: counts the document `nodes` up from that version.
    CountNode,

    /// `node`: adds both of its fences, at epoch 0.
    AddFences,
    /// `node, lane, epoch` -> a row, if that is the fence.
    Fence,
    /// `epoch, node, lane, epoch`: raises it to that, unless it is higher.
    RaiseEpoch,

    /// `node, address, lease_us`
    AddNode,
    /// `lease_us, node`, unless it is buried.
    Renew,
    /// Fenced. `namespaces, node`
    Offer,
    /// -> `id, address, namespaces, executor, lease_left_us, age_us`, in order of id.
    Nodes,
    /// Fenced. `executor, node, former_executor, executor, needs_no_expiry`: sets the executor if it is one of those
    /// two, and shuts the node's fences.
    Bury,
    /// Fenced. `node`: deletes it and its fences.
    RemoveNode,

    /// Fenced. `position, size, bytes`, for the fence's node. It may be there already.
    AddPart,
    /// `node, range, limit` -> `position, size, has_first_part`, in order.
    PartSizes,
    /// `node, range` -> `position, bytes`, in order.
    Parts,
    /// Fenced. `node, range`
    DeleteParts,

    /// `[key]` -> `key, name, alarm_ms, seq, pages`
    Objects,
    /// `range, limit` -> the same, for those with an alarm, in order.
    Alarms,
    /// `after, limit` -> `key`, in order.
    ObjectKeys,
    /// `range, range, text, limit` -> `key`, in order, of those in the first range that have pages, and are in the second
    /// or have the text in their name.
    FindObjects,
    /// `range` -> how many have pages and are no facet, and the sum of all pages.
    CountObjects,
    /// Fenced. `[key, name, alarm_ms, seq, pages]`
    SaveObjects,

    /// `after, last, limit` -> `key, name, parent`, in order.
    Facets,
    /// `range, parent, name` -> `key`
    NamedFacet,
    /// `range` -> the last `key`.
    LastFacet,
    /// Fenced. `[key, name, parent]`
    SaveFacets,

    /// `[key]` -> `key, bytes, hash`
    Chunks,
    /// `range, limit` -> `key, hash`, in order.
    ChunkHashes,
    /// Fenced. `[key, bytes, hash]`
    SaveChunks,
    /// Fenced. `range`
    DeleteChunks,
    /// Fenced. `[key]`
    DeleteChunkKeys,

    /// `[key]` -> `key, bytes`
    Imports,
    /// `after, last, limit` -> the same, in order.
    ImportRange,
    /// Fenced. `[key, bytes]`, but for the keys that have a row.
    AddImports,
    /// Fenced. `[key, bytes]`
    PutImports,
    /// Fenced. `[key]`
    DeleteImports,
}

impl Statement {
    /// For one that takes `[rows]`: how many values make a row.
    pub fn row_width(self) -> Option<usize> {
        match self {
            Self::Objects | Self::Chunks | Self::DeleteChunkKeys | Self::Imports | Self::DeleteImports => Some(1),
            Self::AddImports | Self::PutImports => Some(2),
            Self::SaveFacets | Self::SaveChunks => Some(3),
            Self::SaveObjects => Some(5),
            _ => None,
        }
    }

    /// Whether running it twice does, and reports, the same as running it once.
    pub fn is_repeatable(self) -> bool {
        !matches!(self, Self::ReplaceDocument | Self::CountNode | Self::AddFences | Self::AddNode)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub statement: Statement,
    pub values: &'a [Value<'a>],
    /// Empty unless the statement is fenced.
    pub fence: &'a [Value<'a>],
}

#[derive(Default)]
pub(crate) struct Reply {
    pub rows: Vec<Row>,
    /// Whether a write found any row to write.
    pub has_matched: bool,
}

pub(crate) enum Cell {
    Null,
    Int(i64),
    Bytes(Vec<u8>),
}

/// Its cells are taken from left to right.
pub(crate) struct Row(std::vec::IntoIter<Cell>);

impl FromIterator<Cell> for Row {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        Self(Vec::from_iter(cells).into_iter())
    }
}

impl Row {
    pub fn optional_int(&mut self) -> Result<Option<i64>, StoreError> {
        match self.0.next() {
            Some(Cell::Null) => Ok(None),
            Some(Cell::Int(int)) => Ok(Some(int)),
            _ => Err(damaged("number")),
        }
    }

    pub fn int<T: TryFrom<i64>>(&mut self) -> Result<T, StoreError> {
        self.optional_int()?.and_then(|int| int.try_into().ok()).ok_or_else(|| damaged("number"))
    }

    pub fn optional_text(&mut self) -> Result<Option<String>, StoreError> {
        match self.0.next() {
            Some(Cell::Null) => Ok(None),
            Some(Cell::Bytes(bytes)) => String::from_utf8(bytes).map(Some).map_err(|_| damaged("name")),
            _ => Err(damaged("name")),
        }
    }

    pub fn text(&mut self) -> Result<String, StoreError> {
        self.optional_text()?.ok_or_else(|| damaged("name"))
    }

    /// As a vector, or as an array of the length that it must have.
    pub fn bytes<T: TryFrom<Vec<u8>>>(&mut self) -> Result<T, StoreError> {
        match self.0.next() {
            Some(Cell::Bytes(bytes)) => bytes.try_into().map_err(|_| damaged("byte string")),
            _ => Err(damaged("byte string")),
        }
    }
}

pub(crate) fn damaged(what: &str) -> StoreError {
    StoreError::Database(format!("the database holds a {what} that solid-workerd did not write"))
}
