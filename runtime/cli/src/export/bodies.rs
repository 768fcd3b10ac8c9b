//! Reads the bodies of KV and R2 out of a snapshot: from their rows, their volumes or the bucket. See docs/bodies.md.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use solid_bucket::Bucket;
use solid_engine::durability::Snapshot;
use solid_protocol::{IdFactory, ObjectKey};

use super::objects::builtin_class;

pub const VOLUME_CLASS: &str = "BodyVolume";

pub type Fault = Box<dyn Error>;

pub struct Bodies<'a> {
    snapshot: &'a Snapshot,
    bucket: Option<&'a Bucket>,
}

/// A KV namespace's or R2 bucket's object.
pub struct Owner {
    pub key: ObjectKey,
    pub name: String,
    pub sql: Connection,
}

impl<'a> Bodies<'a> {
    pub fn new(snapshot: &'a Snapshot, bucket: Option<&'a Bucket>) -> Self {
        Self { snapshot, bucket }
    }

    /// `body` is as the owner's row has it.
    pub fn write(&self, owner: &Owner, body: ValueRef, size_bytes: i64, path: &Path) -> Result<(), Fault> {
        let mut file = File::create_new(path)?;
        match body {
            ValueRef::Text(_) => self.write_extents(owner, body.as_str()?, &mut file)?,
            _ => file.write_all(body.as_blob()?)?,
        }
        match file.metadata()?.len() {
            found if found == size_bytes as u64 => Ok(()),
            found => Err(format!("its body has {found} of its {size_bytes} bytes").into()),
        }
    }

    fn write_extents(&self, owner: &Owner, body: &str, file: &mut File) -> Result<(), Fault> {
        let mut select =
            owner.sql.prepare_cached("SELECT id, volume FROM body_extents WHERE body = ? ORDER BY start")?;
        for extent in select.query_map([body], |row| <(String, Option<i64>)>::try_from(row))? {
            match extent? {
                (id, Some(volume)) => self.write_pieces(&format!("{}/{volume}", owner.key.id), &id, file)?,
                (id, None) => file.write_all(&self.bucket.ok_or("its body is in a bucket")?.read(&id)?)?,
            }
        }
        Ok(())
    }

    fn write_pieces(&self, volume_name: &str, extent: &str, file: &mut File) -> Result<(), Fault> {
        let class = builtin_class(&self.snapshot.catalog, VOLUME_CLASS).ok_or("its volume is missing")?;
        let key = ObjectKey::new(class.id, IdFactory::new(&class.unique_key).id_from_name(volume_name.as_bytes()));
        let volume = Connection::open_with_flags(self.snapshot.file_of(key), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let mut select = volume.prepare("SELECT bytes FROM pieces WHERE extent = ? ORDER BY number")?;
        let mut pieces = select.query([extent])?;
        while let Some(piece) = pieces.next()? {
            file.write_all(piece.get_ref(0)?.as_blob()?)?;
        }
        Ok(())
    }
}
