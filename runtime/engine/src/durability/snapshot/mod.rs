//! A private copy of all objects as of one moment, as a crash would leave them, taken while servers go on writing.
//!
//! Each image is read after its row, so it holds every delta that the row counts, and perhaps parts of later ones. Those
//! later ones are all in the journal that is read with it, and hold absolute bytes. Replaying them repairs the image.

mod draft;
mod from_database;
mod from_folder;
mod hold;

use std::path::PathBuf;
use std::sync::Arc;

use solid_protocol::ObjectKey;

pub use self::from_database::DatabaseMoment;
pub(super) use self::hold::Holds;
pub use self::hold::{HeldFolder, Hold};
use super::Durability;
use crate::store::{CatalogRows, JournalPosition, ObjectRow, Store};

type Rows = Vec<(ObjectKey, ObjectRow)>;
/// Bytes of a journal, and the position of the last part among them.
type Part = (JournalPosition, Vec<u8>);

/// Its files are not synced, and are the caller's to move or change.
pub struct Snapshot {
    /// For its table of imports. It knows no classes, and so loads no objects.
    pub durability: Arc<Durability>,
    pub catalog: CatalogRows,
}

impl Snapshot {
    /// Has each object's row and facets. The journal is empty.
    pub fn store(&self) -> &dyn Store {
        &*self.durability.shared.store
    }

    /// A complete database, if the object's row counts any pages.
    pub fn file_of(&self, key: ObjectKey) -> PathBuf {
        draft::file_of(&self.durability.shared.folder, key)
    }
}
