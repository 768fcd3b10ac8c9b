//! A compressed stream of any length: inside its segment's row if it is small, or else in rows of its own.

use std::io::{self, BufRead, Cursor, Read, Write};

use super::damaged;
use super::rows::{self, Batch, PIECE, ROW_BYTES, Tag, UniqueId, take};
use crate::store::{Store, StoreError};

const PIECE_BYTES: usize = 256 << 10;
const MAX_INLINE_BYTES: usize = 400;

#[derive(Clone, Debug)]
pub enum Blob {
    Inline(Vec<u8>),
    /// They never change, and their id is never used again.
    Pieces {
        id: UniqueId,
        count: u32,
        bytes: u64,
    },
}

fn piece_key(tag: &Tag, id: &UniqueId, index: u32) -> Vec<u8> {
    [&[PIECE][..], tag, id, &index.to_be_bytes()].concat()
}

pub fn split_piece_key(key: &[u8]) -> Option<(Tag, UniqueId)> {
    let (tag, rest) = key.get(1..)?.split_first_chunk()?;
    Some((*tag, *rest.first_chunk()?))
}

impl Blob {
    pub const EMPTY: Self = Self::Inline(Vec::new());

    pub fn stored_bytes(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            Self::Pieces { bytes, .. } => *bytes,
        }
    }

    pub fn id(&self) -> Option<UniqueId> {
        match self {
            Self::Inline(_) => None,
            Self::Pieces { id, .. } => Some(*id),
        }
    }

    pub fn piece_keys(&self, tag: &Tag) -> Vec<Vec<u8>> {
        match self {
            Self::Inline(_) => Vec::new(),
            Self::Pieces { id, count, .. } => (0..*count).map(|index| piece_key(tag, id, index)).collect(),
        }
    }

    pub fn delete(&self, tag: &Tag, batch: &mut Batch) -> Result<(), StoreError> {
        self.piece_keys(tag).into_iter().try_for_each(|key| batch.delete(key))
    }

    pub fn encode(blob: Option<&Self>, out: &mut Vec<u8>) {
        match blob {
            None => out.push(0),
            Some(Self::Inline(bytes)) => out.extend([&[1][..], &(bytes.len() as u16).to_le_bytes(), bytes].concat()),
            Some(Self::Pieces { id, count, bytes }) => {
                out.extend([&[2][..], id, &count.to_le_bytes(), &bytes.to_le_bytes()].concat());
            }
        }
    }

    pub fn decode(from: &mut &[u8]) -> io::Result<Option<Self>> {
        Ok(Some(match take(from)? {
            [0] => return Ok(None),
            [1] => {
                let length = usize::from(u16::from_le_bytes(take(from)?));
                Self::Inline(from.split_off(..length).ok_or_else(damaged)?.into())
            }
            [2] => Self::Pieces {
                id: take(from)?,
                count: u32::from_le_bytes(take(from)?),
                bytes: u64::from_le_bytes(take(from)?),
            },
            _ => return Err(damaged()),
        }))
    }

    /// Stores what `fill` writes. `None`, with nothing left behind, if its pieces would take over `max_bytes`.
    pub fn write(
        batch: &mut Batch,
        tag: Tag,
        max_bytes: u64,
        fill: impl FnOnce(&mut BlobWriter) -> io::Result<()>,
    ) -> io::Result<Option<Self>> {
        let mut writer = BlobWriter { batch, tag, max_bytes, plain: Vec::new(), blob: Self::EMPTY };
        let outcome = fill(&mut writer).and_then(|()| writer.store_piece(true));
        let Err(error) = outcome else { return Ok(Some(writer.blob)) };
        writer.blob.delete(&tag, writer.batch).map_err(io::Error::other)?;
        if error.kind() == io::ErrorKind::FileTooLarge { Ok(None) } else { Err(error) }
    }

    pub fn reader<'a>(&self, store: &'a dyn Store, tag: &Tag) -> io::Result<BlobReader<'a>> {
        let plain = match self {
            Self::Inline(bytes) if !bytes.is_empty() => decompress(bytes)?,
            _ => Vec::new(),
        };
        Ok(BlobReader { store, unread: self.piece_keys(tag).into_iter(), plain: Cursor::new(plain) })
    }
}

fn decompress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    lz4_flex::block::decompress_size_prepended(bytes).map_err(|_| damaged())
}

pub struct BlobWriter<'a, 'store> {
    batch: &'a mut Batch<'store>,
    tag: Tag,
    max_bytes: u64,
    plain: Vec<u8>,
    blob: Blob,
}

impl BlobWriter<'_, '_> {
    fn store_piece(&mut self, is_last: bool) -> io::Result<()> {
        if self.plain.is_empty() {
            return Ok(());
        }
        let piece = lz4_flex::block::compress_prepend_size(&self.plain);
        self.plain.clear();
        let (id, index, bytes) = match self.blob {
            Blob::Inline(_) if is_last && piece.len() <= MAX_INLINE_BYTES => {
                self.blob = Blob::Inline(piece);
                return Ok(());
            }
            Blob::Inline(_) => (rows::unique_id(), 0, 0),
            Blob::Pieces { id, count, bytes } => (id, count, bytes),
        };
        let bytes = bytes + piece.len() as u64 + ROW_BYTES;
        if bytes > self.max_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.blob = Blob::Pieces { id, count: index + 1, bytes };
        self.batch.put(piece_key(&self.tag, &id, index), piece).map_err(io::Error::other)
    }
}

impl Write for BlobWriter<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.plain.len() == PIECE_BYTES {
            self.store_piece(false)?;
        }
        let count = bytes.len().min(PIECE_BYTES - self.plain.len());
        self.plain.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct BlobReader<'a> {
    store: &'a dyn Store,
    unread: std::vec::IntoIter<Vec<u8>>,
    plain: Cursor<Vec<u8>>,
}

impl BlobReader<'_> {
    pub fn has_more(&mut self) -> io::Result<bool> {
        while self.plain.fill_buf()?.is_empty() {
            let Some(key) = self.unread.next() else { return Ok(false) };
            let row = self.store.history_rows(&[key]).map_err(io::Error::other)?.pop().ok_or_else(damaged)?;
            self.plain = Cursor::new(decompress(rows::unseal(&row)?)?);
        }
        Ok(true)
    }
}

impl Read for BlobReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.has_more()?;
        self.plain.read(buffer)
    }
}
