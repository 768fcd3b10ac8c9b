//! Bytes that need not survive a crash: in memory while small, then in a file with no name.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

const MAX_MEMORY_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub(super) enum Scratch {
    Memory { bytes: Vec<u8>, folder: Arc<Path> },
    File { file: File, length: u64, folder: Arc<Path> },
}

impl Scratch {
    pub fn new(folder: &Arc<Path>) -> Self {
        Self::Memory { bytes: Vec::new(), folder: folder.clone() }
    }

    pub fn length(&self) -> u64 {
        match self {
            Self::Memory { bytes, .. } => bytes.len() as u64,
            Self::File { length, .. } => *length,
        }
    }

    /// Returns how much was there to read.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let count = self.length().saturating_sub(offset).min(buffer.len() as u64) as usize;
        match self {
            _ if count == 0 => {}
            Self::Memory { bytes, .. } => buffer[..count].copy_from_slice(&bytes[offset as usize..][..count]),
            Self::File { file, .. } => file.read_exact_at(&mut buffer[..count], offset)?,
        }
        Ok(count)
    }

    pub fn write_at(&mut self, data: &[u8], offset: u64) -> io::Result<()> {
        let end = offset + data.len() as u64;
        match self {
            Self::Memory { bytes, folder } if end > MAX_MEMORY_BYTES => {
                let file = tempfile::tempfile_in(&folder)?;
                file.write_all_at(bytes, 0)?;
                *self = Self::File { file, length: bytes.len() as u64, folder: folder.clone() };
                return self.write_at(data, offset);
            }
            Self::Memory { bytes, .. } => {
                let offset = offset as usize;
                bytes.resize(bytes.len().max(offset), 0);
                let (over, past) = data.split_at(data.len().min(bytes.len() - offset));
                bytes[offset..][..over.len()].copy_from_slice(over);
                bytes.extend_from_slice(past);
            }
            Self::File { file, length, .. } => {
                file.write_all_at(data, offset)?;
                *length = end.max(*length);
            }
        }
        Ok(())
    }

    /// Gives back the memory or the file.
    pub fn clear(&mut self) {
        match self {
            Self::Memory { bytes, .. } => *bytes = Vec::new(),
            Self::File { folder, .. } => *self = Self::new(folder),
        }
    }

    pub fn truncate(&mut self, to: u64) -> io::Result<()> {
        match self {
            _ if to == 0 => self.clear(),
            Self::Memory { bytes, .. } => bytes.truncate(to as usize),
            Self::File { file, length, .. } => {
                file.set_len(to)?;
                *length = to;
            }
        }
        Ok(())
    }
}

impl io::Write for Scratch {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.write_at(data, self.length()).map(|()| data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct ScratchReader<'a> {
    pub scratch: &'a Scratch,
    pub offset: u64,
}

impl io::Read for ScratchReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.scratch.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
