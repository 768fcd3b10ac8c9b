//! Makes the tables on first use, and reads and replaces the few versioned documents in `solid_documents`.

use solid_engine::store::StoreError;

use crate::OpenError;
use crate::backend::{Failure, FailureKind};
use crate::lane::Lane;
use crate::link::{Link, Reader, usual_deadline};
use crate::statement::Value::{Bytes, Int};
use crate::statement::{Statement, damaged};

const FIRST_VERSION: i64 = 1;
/// It adds `solid_imports`. Only an import brings a database to it, so an upgrade needs no right to create tables.
pub(crate) const VERSION: i64 = 2;

/// Its version is the schema's, and its bytes are the peers' secret.
pub(crate) const SCHEMA: &[u8] = b"schema";
/// Its version is the last node id that was given out.
pub(crate) const NODES: &[u8] = b"nodes";
pub(crate) const PLACEMENT: &[u8] = b"placement";
pub(crate) const CATALOG: &[u8] = b"catalog";

pub(crate) struct Document {
    pub version: i64,
    pub bytes: Vec<u8>,
}

/// A schema that exists is only read.
pub(crate) fn prepare(link: &mut Link) -> Result<(), OpenError> {
    let mut version = stored_version(link)?;
    if version.is_none() {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(Failure::other)?;
        // MySQL syncs several files for each table.
        let deadline = usual_deadline() + 5 * crate::link::PATIENCE;
        let created = link.with_connection(deadline, async |connection| {
            connection.create_schema(FIRST_VERSION, &hex::encode(secret)).await
        });
        version = stored_version(link)?;
        // A failure does not matter if it came from losing the race to another node.
        if version.is_none() {
            created?;
        }
    }
    match version {
        Some(FIRST_VERSION..=VERSION) => Ok(()),
        Some(newer) if newer > VERSION => Err(OpenError::NewerSchema(newer)),
        _ => Err(OpenError::Database(damaged("schema version").to_string())),
    }
}

pub(crate) fn stored_version(link: &mut Link) -> Result<Option<i64>, Failure> {
    match link.run(Statement::Document, &[Bytes(SCHEMA), Int(-1)]) {
        Ok(mut reply) => reply.rows.pop().map(|mut row| row.int()).transpose().map_err(Failure::other),
        Err(failure) if failure.kind == FailureKind::NoTable => Ok(None),
        Err(failure) => Err(failure),
    }
}

pub(crate) fn changed(
    reader: &mut impl Reader,
    name: &[u8],
    known_version: i64,
) -> Result<Option<Document>, StoreError> {
    let values = [Bytes(name), Int(known_version)];
    Ok(reader
        .read(Statement::Document, &values, |row| Ok(Document { version: row.int()?, bytes: row.bytes()? }))?
        .pop())
}

pub(crate) fn read(reader: &mut impl Reader, name: &[u8]) -> Result<Document, StoreError> {
    changed(reader, name, -1)?.ok_or_else(|| damaged("set of documents"))
}

/// Stores `bytes` as the next version if `is_expected` says so of the present one, and says whether it did.
pub(crate) fn replace(
    lane: &mut Lane,
    name: &[u8],
    bytes: &[u8],
    is_expected: impl FnOnce(&Document) -> Result<bool, StoreError>,
) -> Result<bool, StoreError> {
    // The write cannot be repeated, so this read also serves to replace a connection that was closed while idle.
    let present = read(&mut lane.link, name)?;
    if !is_expected(&present)? {
        return lane.check_fence().map(|()| false);
    }
    lane.write(Statement::ReplaceDocument, &[Bytes(bytes), Bytes(name), Int(present.version)])
}
