//! Where the files are. Each is known by its path from the site's root, with a first slash.

mod folder;
mod ignore;
mod pack;

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

pub use self::folder::{Folder, Place};
pub use self::pack::Pack;

/// No file system has longer ones.
pub const MAX_PATH_BYTES: usize = 4096;
/// The most that is read at a time.
pub const CHUNK_BYTES: u64 = 128 * 1024;

pub enum Files {
    Folder(Box<Folder>),
    Pack(Pack),
}

/// The contents of `_headers` and `_redirects`.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct RuleTexts {
    pub headers: String,
    pub redirects: String,
}

impl Files {
    pub fn has(&self, path: &str) -> bool {
        match self {
            Self::Folder(folder) => folder.has(path),
            Self::Pack(pack) => pack.open(path).is_some(),
        }
    }

    pub fn open(&self, path: &str) -> io::Result<Asset> {
        match self {
            Self::Folder(folder) => folder.open(path),
            Self::Pack(pack) => pack.open(path).ok_or(io::ErrorKind::NotFound.into()),
        }
    }

    fn paths(&self) -> io::Result<Vec<String>> {
        match self {
            Self::Folder(folder) => folder.paths(),
            Self::Pack(pack) => Ok(pack.paths()),
        }
    }

    /// Of every path, file and rule. A folder and its pack have the same.
    pub fn hash(&self) -> io::Result<u128> {
        let mut paths = self.paths()?;
        paths.sort_unstable();
        let hashes = match self {
            Self::Folder(folder) => folder.hashes_of(&paths)?,
            Self::Pack(_) => paths.iter().map(|path| self.open(path)?.hash()).collect::<io::Result<_>>()?,
        };
        Ok(xxh3_128(&serde_json::to_vec(&(paths, hashes, self.rule_texts()))?))
    }

    pub fn rule_texts(&self) -> &RuleTexts {
        match self {
            Self::Folder(folder) => &folder.rule_texts,
            Self::Pack(pack) => pack.rule_texts(),
        }
    }
}

/// An open file, or a part of a pack. Replacing or deleting the file does not disturb it.
#[derive(Clone)]
pub struct Asset {
    file: Arc<File>,
    offset_bytes: u64,
    pub length_bytes: u64,
    hash: Hash,
}

#[derive(Clone)]
enum Hash {
    Known(u128),
    /// Shared by all who open the same version of a file.
    Lazy(Arc<OnceLock<u128>>),
}

impl Asset {
    pub fn chunks(part: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        part.clone().step_by(CHUNK_BYTES as usize).map(move |start| start..part.end.min(start + CHUNK_BYTES))
    }

    pub fn read(&self, part: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (part.end - part.start) as usize];
        self.file.read_exact_at(&mut bytes, self.offset_bytes + part.start)?;
        Ok(bytes)
    }

    /// Whether [`Self::hash`] would hold up a thread that has other work.
    pub fn is_slow_to_hash(&self) -> bool {
        self.length_bytes > CHUNK_BYTES && matches!(&self.hash, Hash::Lazy(hash) if hash.get().is_none())
    }

    /// Of the contents alone, so every node has the same.
    pub fn hash(&self) -> io::Result<u128> {
        match &self.hash {
            Hash::Known(hash) => Ok(*hash),
            Hash::Lazy(slot) => match slot.get() {
                Some(hash) => Ok(*hash),
                None => self.copy_to(&mut io::sink()).inspect(|hash| _ = slot.set(*hash)),
            },
        }
    }

    /// Returns the hash of what it wrote.
    fn copy_to(&self, output: &mut dyn Write) -> io::Result<u128> {
        let mut hasher = Xxh3::new();
        for chunk in Self::chunks(0..self.length_bytes) {
            let bytes = self.read(chunk)?;
            hasher.update(&bytes);
            output.write_all(&bytes)?;
        }
        match (hasher.digest128(), &self.hash) {
            (found, Hash::Known(wanted)) if found != *wanted => Err(io::Error::other("its contents are damaged")),
            (found, _) => Ok(found),
        }
    }
}
