//! How Wrangler lays out what it stores, in the `v3` folder of its `--persist-to`.

pub mod facet_index;
pub mod writing;

use std::path::{Path, PathBuf};

use solid_protocol::IdFactory;

/// In a project's folder.
pub const DEFAULT_FOLDER: &str = ".wrangler/state";
pub const VERSION_FOLDER: &str = "v3";
/// Has a folder for each class, named by its unique key.
pub const OBJECTS_FOLDER: &str = "do";
/// In each class's folder. Its `_cf_ALARM` is the schedule, but an object's own file decides.
pub const ALARMS_FILE: &str = "metadata.sqlite";
/// In the file of an object of a SQLite class that was reached by its name.
pub const NAME_TABLE: &str = "__miniflare_do_name";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StoreKind {
    Kv,
    D1,
    R2,
}

impl StoreKind {
    pub const ALL: [Self; 3] = [Self::Kv, Self::D1, Self::R2];

    pub fn label(self) -> &'static str {
        ["KV", "D1", "R2"][self as usize]
    }

    /// Our own built-in class.
    pub fn class(self) -> &'static str {
        ["KvStore", "D1DatabaseObject", "R2Bucket"][self as usize]
    }

    pub fn folder(self) -> &'static str {
        ["kv", "d1", "r2"][self as usize]
    }

    /// Each store is an object of this class of Wrangler's, with the store's id for a name.
    pub fn unique_key(self) -> &'static str {
        ["miniflare-KVNamespaceObject", "miniflare-D1DatabaseObject", "miniflare-R2BucketObject"][self as usize]
    }
}

pub fn store_file(v3: &Path, kind: StoreKind, id: &str) -> PathBuf {
    let object = IdFactory::new(kind.unique_key()).id_from_name(id.as_bytes());
    v3.join(kind.folder()).join(kind.unique_key()).join(format!("{object}.sqlite"))
}

/// Where the first releases of Wrangler 3 kept it.
pub fn early_store_file(v3: &Path, kind: StoreKind, id: &str) -> PathBuf {
    blob_folder(v3, kind, id).with_file_name("db.sqlite")
}

/// Has a file for each value or part.
pub fn blob_folder(v3: &Path, kind: StoreKind, id: &str) -> PathBuf {
    v3.join(kind.folder()).join(folder_name(id)).join("blobs")
}

/// Wrangler puts underscores in place of whatever some file system would refuse.
fn folder_name(id: &str) -> String {
    const MAX_CHARS: usize = 255;
    let undotted = |part: &str| if part.bytes().all(|it| it == b'.') { "_".repeat(part.len()) } else { part.into() };
    let name = id.split(['/', '\\']).map(undotted).collect::<Vec<String>>().join("_");
    let name = name.replace(|it: char| "?<>*\"'^:|".contains(it) || it.is_control() && it != '\x7f', "_");
    let stem = name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    if matches!(
        stem.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    ) {
        return "_".into();
    }
    let inner = name.len() - name.trim_start_matches(' ').len()..name.trim_end_matches(' ').len();
    name.char_indices().map(|(at, it)| if inner.contains(&at) { it } else { '_' }).take(MAX_CHARS).collect()
}
