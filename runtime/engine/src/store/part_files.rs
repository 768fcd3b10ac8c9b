//! Where the embedded store keeps the large parts of its journal: one file for each batch that has any.
//!
//! In a table each byte would be written twice, a page at a time. A file is synced before the rows that point into it
//! commit, so those rows remain the only thing that decides whether a batch happened.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Below this, a table costs less than the two further syncs.
pub(super) const MIN_PART_BYTES: usize = 256 * 1024;

pub(super) struct PartFiles {
    pub folder: PathBuf,
}

pub(super) struct BatchFile<'a> {
    files: &'a PartFiles,
    batch: u64,
    /// Until it is synced, with the length that it had when it was opened.
    file: Option<(File, u64)>,
}

impl PartFiles {
    pub fn begin(&self, batch: u64) -> BatchFile<'_> {
        BatchFile { files: self, batch, file: None }
    }

    pub fn read(&self, batch: u64, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let (path, mut bytes) = (self.path(batch), vec![0; length]);
        let read = File::open(&path).and_then(|file| file.read_exact_at(&mut bytes, offset));
        read.map(|()| bytes).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }

    pub fn remove_up_to(&self, last_batch: u64) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry
                .file_name()
                .to_str()
                .and_then(|name| name.parse().ok())
                .is_some_and(|batch: u64| batch <= last_batch)
            {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn path(&self, batch: u64) -> PathBuf {
        self.folder.join(batch.to_string())
    }
}

impl BatchFile<'_> {
    /// Returns where the part starts.
    pub fn push(&mut self, part: &[u8]) -> io::Result<u64> {
        let (file, _) = match &mut self.file {
            Some(opened) => opened,
            none => {
                // What an earlier attempt at this batch synced stays: its failed commit could yet survive a crash.
                let file = File::options().create(true).append(true).open(self.files.path(self.batch))?;
                let length = file.metadata()?.len();
                none.insert((file, length))
            }
        };
        file.write_all(part)?;
        Ok(file.stream_position()? - part.len() as u64)
    }

    pub fn sync(&mut self) -> io::Result<()> {
        let Some((file, _)) = &self.file else { return Ok(()) };
        file.sync_data()?;
        File::open(&self.files.folder)?.sync_all()?;
        self.file = None;
        Ok(())
    }
}

impl Drop for BatchFile<'_> {
    /// What was never synced has no rows, and may be what has filled the disk.
    fn drop(&mut self) {
        if let Some((file, length)) = &self.file {
            file.set_len(*length).ok();
        }
    }
}
