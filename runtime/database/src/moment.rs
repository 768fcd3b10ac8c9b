//! The whole store as of one moment: a read-only transaction, which takes no row locks and so holds up no node.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use solid_engine::durability::DatabaseMoment;
use solid_engine::store::{
    CatalogRows, Chunk, ChunkKey, FacetRow, ImportRow, JournalPosition, NodeId, ObjectRow, ROWS_PER_CALL, StoreError,
};
use solid_protocol::ObjectKey;

use crate::backend::{Backend, Failure};
use crate::imports::ImportTable;
use crate::link::{Link, Reader, usual_deadline};
use crate::statement::{Request, Row, Statement, Value};
use crate::{catalog, journal, members, schema, tables};

/// Old versions of rows are slower to read, and a failure here cannot be tried again.
const STATEMENT_PATIENCE: Duration = Duration::from_secs(60);

/// The link is gone after a failure, because a new connection would see another moment.
pub(crate) struct Moment(RefCell<Option<Link>>);

impl Moment {
    pub fn begin(backend: &Arc<Backend>) -> Result<Self, Failure> {
        let mut link = Link::new(backend);
        link.with_connection(usual_deadline(), async |connection| connection.begin_snapshot().await)?;
        Ok(Self(Some(link).into()))
    }
}

impl Reader for &Moment {
    fn rows(&mut self, statement: Statement, values: &[Value]) -> Result<Vec<Row>, StoreError> {
        let mut link = self.0.take().ok_or_else(|| Failure::other("the connection to the database has ended"))?;
        let reply = link.send(Request { statement, values, fence: &[] }, Instant::now() + STATEMENT_PATIENCE)?;
        self.0.replace(Some(link));
        Ok(reply.rows)
    }
}

impl DatabaseMoment for Moment {
    fn rows(&self, after: Option<ObjectKey>) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        let mut rows = tables::objects(self, &tables::object_keys(self, after, ROWS_PER_CALL as u32)?)?;
        rows.sort_unstable_by_key(|(key, _)| *key);
        Ok(rows)
    }

    fn facets(&self, after: Option<ObjectKey>) -> Result<Vec<FacetRow>, StoreError> {
        tables::facet_rows(self, after, ROWS_PER_CALL as u32)
    }

    fn imports(&self, after: &[u8], last: &[u8]) -> Result<Vec<ImportRow>, StoreError> {
        ImportTable::default().range(self, after, last, ROWS_PER_CALL as u32)
    }

    fn catalog(&self) -> Result<CatalogRows, StoreError> {
        catalog::decode(&schema::read(&mut &*self, schema::CATALOG)?.bytes)
    }

    fn chunks(&self, keys: &[ChunkKey]) -> Result<Vec<Chunk>, StoreError> {
        tables::chunks(self, keys)
    }

    fn nodes(&self) -> Result<Vec<NodeId>, StoreError> {
        Ok(members::list(&mut &*self)?.iter().map(|member| member.id).collect())
    }

    fn journal(&self, node: NodeId, after: JournalPosition) -> Result<Vec<(JournalPosition, Vec<u8>)>, StoreError> {
        journal::read(self, node, journal::pack(after), u32::MAX)
    }
}
