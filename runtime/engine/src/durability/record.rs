//! One commit of one object, as the journal holds it. `docs/durability.md` has the layout.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use solid_protocol::{NamespaceId, ObjectId, ObjectKey};
use solid_storage::{Delta, DeltaHeader};

const HAS_NAME: u8 = 1;
const HAS_DELTA: u8 = 2;
const SETS_ALARM: u8 = 4;
const CLEARS_ALARM: u8 = 8;

/// A record's own fields, and its share of the ledger.
const OVERHEAD_BYTES: u64 = 256;

#[derive(Debug)]
pub(super) struct Record {
    pub key: ObjectKey,
    /// Only while the store does not have it yet.
    pub name: Option<Arc<str>>,
    pub delta: Option<Arc<Delta>>,
    pub alarm: Option<Option<i64>>,
    /// Set when its batch is made.
    pub time_ms: i64,
}

impl Record {
    pub fn is_empty(&self) -> bool {
        self.delta.is_none() && self.alarm.is_none()
    }

    /// What it adds to the backlog. Never less than its encoded length.
    pub fn weight_bytes(&self) -> u64 {
        let name_bytes = self.name.as_ref().map_or(0, |name| name.len() as u64);
        OVERHEAD_BYTES + name_bytes + self.delta.as_ref().map_or(0, |delta| delta.pinned_bytes())
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = Checksummed { stream: out, hasher: crc32fast::Hasher::new() };
        let flags = self.name.as_ref().map_or(0, |_| HAS_NAME)
            | self.delta.as_ref().map_or(0, |_| HAS_DELTA)
            | self.alarm.map_or(0, |alarm| alarm.map_or(CLEARS_ALARM, |_| SETS_ALARM));
        out.write_all(&[flags])?;
        out.write_all(&self.key.namespace.0.to_le_bytes())?;
        out.write_all(&self.key.id.0)?;
        out.write_all(&self.key.facet.to_le_bytes())?;
        out.write_all(&self.time_ms.to_le_bytes())?;
        if let Some(name) = &self.name {
            out.write_all(&(name.len() as u32).to_le_bytes())?;
            out.write_all(name.as_bytes())?;
        }
        if let Some(Some(alarm_ms)) = self.alarm {
            out.write_all(&alarm_ms.to_le_bytes())?;
        }
        if let Some(delta) = &self.delta {
            let header = delta.header();
            out.write_all(&header.seq.to_le_bytes())?;
            out.write_all(&header.kept_pages.to_le_bytes())?;
            out.write_all(&header.pages.to_le_bytes())?;
            out.write_all(&header.body_bytes.to_le_bytes())?;
            delta.write_body(&mut out)?;
        }
        out.stream.write_all(&out.hasher.finalize().to_le_bytes())
    }

    pub fn read(from: impl Read, scratch_folder: &Arc<Path>) -> io::Result<Self> {
        let mut from = Checksummed { stream: from, hasher: crc32fast::Hasher::new() };
        let [flags] = bytes(&mut from)?;
        let key = ObjectKey {
            namespace: NamespaceId(u32::from_le_bytes(bytes(&mut from)?)),
            id: ObjectId(bytes(&mut from)?),
            facet: u32::from_le_bytes(bytes(&mut from)?),
        };
        let time_ms = i64::from_le_bytes(bytes(&mut from)?);
        let mut record =
            Self { key, name: None, delta: None, alarm: (flags & CLEARS_ALARM != 0).then_some(None), time_ms };
        if flags & HAS_NAME != 0 {
            let length = u32::from_le_bytes(bytes(&mut from)?);
            record.name = Some(io::read_to_string((&mut from).take(length.into()))?.into());
        }
        if flags & SETS_ALARM != 0 {
            record.alarm = Some(Some(i64::from_le_bytes(bytes(&mut from)?)));
        }
        if flags & HAS_DELTA != 0 {
            let header = DeltaHeader {
                seq: u64::from_le_bytes(bytes(&mut from)?),
                kept_pages: u32::from_le_bytes(bytes(&mut from)?),
                pages: u32::from_le_bytes(bytes(&mut from)?),
                body_bytes: u64::from_le_bytes(bytes(&mut from)?),
            };
            record.delta = Some(Arc::new(Delta::read(header, &mut from, scratch_folder)?));
        }
        if u32::from_le_bytes(bytes(&mut from.stream)?) != from.hasher.finalize() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a record does not match its checksum"));
        }
        Ok(record)
    }
}

fn bytes<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

struct Checksummed<T> {
    stream: T,
    hasher: crc32fast::Hasher,
}

impl<T: Write> Write for Checksummed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes).inspect(|count| self.hasher.update(&bytes[..*count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

impl<T: Read> Read for Checksummed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}
