//! The rows of `solid_imports`. The first write makes the table, and raises the schema's version so that programs
//! which would ignore it refuse the database.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use solid_engine::store::{ImportChange, ImportRow, StoreError};

use crate::lane::Lane;
use crate::link::{Pool, Reader, usual_deadline};
use crate::statement::Value::{Bytes, Int};
use crate::statement::{Row, Statement};
use crate::{schema, tables};

#[derive(Default)]
pub(crate) struct ImportTable {
    is_known_to_exist: AtomicBool,
}

impl ImportTable {
    pub fn rows(&self, mut readers: &Pool, keys: &[Vec<u8>]) -> Result<Vec<ImportRow>, StoreError> {
        if !self.exists(&mut readers)? {
            return Ok(Vec::new());
        }
        tables::look_up(readers, Statement::Imports, keys.iter().cloned(), import_row)
    }

    pub fn range(
        &self,
        mut readers: impl Reader,
        after: &[u8],
        last: &[u8],
        limit: u32,
    ) -> Result<Vec<ImportRow>, StoreError> {
        if !self.exists(&mut readers)? {
            return Ok(Vec::new());
        }
        readers.read(Statement::ImportRange, &[Bytes(after), Bytes(last), Int(limit.into())], import_row)
    }

    pub fn change(&self, lane: &mut Lane, change: ImportChange) -> Result<(), StoreError> {
        if !self.exists(&mut lane.link)? {
            create(lane)?;
        }
        let (statement, rows) = match change {
            ImportChange::Add(rows) => (Statement::AddImports, rows),
            ImportChange::Put(rows) => (Statement::PutImports, rows),
            ImportChange::Delete(keys) => {
                return tables::save(lane, Statement::DeleteImports, keys.iter().map(|key| (key.clone(), [])));
            }
        };
        tables::save(lane, statement, rows.iter().map(|(key, value)| (key.clone(), [Bytes(value)])))
    }

    fn exists(&self, reader: &mut impl Reader) -> Result<bool, StoreError> {
        if !self.is_known_to_exist.load(Relaxed) && schema::read(reader, schema::SCHEMA)?.version >= schema::VERSION {
            self.is_known_to_exist.store(true, Relaxed);
        }
        Ok(self.is_known_to_exist.load(Relaxed))
    }
}

fn create(lane: &mut Lane) -> Result<(), StoreError> {
    lane.link.with_connection(usual_deadline(), async |connection| connection.create_imports().await)?;
    let secret = schema::read(&mut lane.link, schema::SCHEMA)?.bytes;
    schema::replace(lane, schema::SCHEMA, &secret, |present| Ok(present.version + 1 == schema::VERSION)).map(drop)
}

fn import_row(row: &mut Row) -> Result<ImportRow, StoreError> {
    Ok((row.bytes()?, row.bytes()?))
}
