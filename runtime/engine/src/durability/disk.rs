//! Writes base files and makes them durable.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use solid_storage::{PAGE_BYTES, PageSink};

pub(super) trait Disk: Send + Sync {
    /// Creates the file and its folder if need be.
    fn open(&self, path: &Path) -> io::Result<Box<dyn PageSink>>;

    /// Makes these files durable, and their names too.
    fn sync(&self, paths: &[PathBuf]) -> io::Result<()>;
}

pub(super) struct LocalDisk {
    /// `do/`. It stays open because `syncfs` reports the write errors since it was opened.
    objects_folder: File,
}

impl LocalDisk {
    pub fn new(objects_folder: &Path) -> io::Result<Self> {
        Ok(Self { objects_folder: File::open(objects_folder)? })
    }
}

impl Disk for LocalDisk {
    fn open(&self, path: &Path) -> io::Result<Box<dyn PageSink>> {
        open_base_file(path)
    }

    fn sync(&self, paths: &[PathBuf]) -> io::Result<()> {
        // `syncfs` also waits for what other programs wrote, so a few files are better synced one by one.
        #[cfg(target_os = "linux")]
        if paths.len() > 128 {
            return Ok(rustix::fs::syncfs(&self.objects_folder)?);
        }
        let mut folders: Vec<_> = paths.iter().filter_map(|path| path.parent()).collect();
        folders.dedup();
        paths.iter().try_for_each(|path| File::open(path)?.sync_data())?;
        folders.iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        self.objects_folder.sync_all()
    }
}

/// Opens the file, and creates it and its folder if need be.
pub(super) fn create_file(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
    match (open(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| open())
        }
        (opened, _) => opened,
    }
}

pub(super) fn open_base_file(path: &Path) -> io::Result<Box<dyn PageSink>> {
    let file = create_file(path)?;
    Ok(Box::new(BaseFile { length: file.metadata()?.len(), file }))
}

struct BaseFile {
    file: File,
    length: u64,
}

impl PageSink for BaseFile {
    fn pages(&self) -> u32 {
        (self.length / PAGE_BYTES as u64) as u32
    }

    fn set_pages(&mut self, pages: u32) -> io::Result<()> {
        let length = u64::from(pages) * PAGE_BYTES as u64;
        if length != self.length {
            self.file.set_len(length)?;
            self.length = length;
        }
        Ok(())
    }

    fn write_pages(&mut self, first_page: u32, pages: &[[u8; PAGE_BYTES]]) -> io::Result<()> {
        let (offset, bytes) = (u64::from(first_page) * PAGE_BYTES as u64, pages.as_flattened());
        self.file.write_all_at(bytes, offset)?;
        self.length = self.length.max(offset + bytes.len() as u64);
        Ok(())
    }
}
