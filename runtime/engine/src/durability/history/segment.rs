//! A run of one object's commits, and the way back across it.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use solid_protocol::{NamespaceId, ObjectId, ObjectKey};
use solid_storage::{Delta, DeltaHeader};

use super::Point;
use super::blob::Blob;
use super::rows::{self, Batch, ROW_BYTES, SEGMENT, Tag, take};
use crate::store::{HistoryRow, StoreError};

#[derive(Clone, Debug)]
pub struct Segment {
    pub object: ObjectKey,
    /// The state before its first commit. The time counts only if no segment ends there.
    pub base: Point,
    pub base_pages: u32,
    pub first_ms: i64,
    pub last: Point,
    /// Without it the segment is a *stub*: it only names its last state, and history ends there.
    pub undo: Option<Blob>,
    /// Each commit's time, then each delta but the last, whose outcome is known without it.
    pub redo: Option<Blob>,
}

/// An object's segments sort newest first.
pub fn key_of(tag: &Tag, base_seq: u64) -> Vec<u8> {
    [&[SEGMENT][..], tag, &(!base_seq).to_be_bytes()].concat()
}

impl Segment {
    pub fn stub(object: ObjectKey, last: Point) -> Self {
        let base = Point { seq: last.seq.saturating_sub(1), ..last };
        Self { object, base, base_pages: 0, first_ms: last.time_ms, last, undo: None, redo: None }
    }

    pub fn commits(&self) -> u64 {
        self.last.seq - self.base.seq
    }

    /// Whether it leads back from that state. Only a merge that was cut short leaves one that reaches past it.
    pub fn covers(&self, seq: u64) -> bool {
        self.base.seq < seq && seq <= self.last.seq
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        self.undo.iter().chain(&self.redo)
    }

    /// A stub is not counted: each object has one, as it has a row.
    pub fn stored_bytes(&self) -> u64 {
        if self.undo.is_none() { 0 } else { 2 * ROW_BYTES + self.blobs().map(Blob::stored_bytes).sum::<u64>() }
    }

    pub fn save(&self, tag: &Tag, batch: &mut Batch) -> Result<(), StoreError> {
        let mut value = Vec::with_capacity(128);
        value.extend(self.object.namespace.0.to_le_bytes());
        value.extend(self.object.id.0);
        value.extend(self.object.facet.to_le_bytes());
        for point in [self.base, self.last] {
            value.extend(point.seq.to_le_bytes());
            value.extend(point.time_ms.to_le_bytes());
        }
        value.extend(self.base_pages.to_le_bytes());
        value.extend(self.first_ms.to_le_bytes());
        Blob::encode(self.undo.as_ref(), &mut value);
        Blob::encode(self.redo.as_ref(), &mut value);
        batch.put(key_of(tag, self.base.seq), value)
    }

    pub fn delete(&self, tag: &Tag, batch: &mut Batch) -> Result<(), StoreError> {
        batch.delete(key_of(tag, self.base.seq))?;
        self.blobs().try_for_each(|blob| blob.delete(tag, batch))
    }

    pub fn decode(row: &HistoryRow) -> io::Result<Self> {
        let from = &mut rows::unseal(row)?;
        let point = |from: &mut &[u8]| -> io::Result<Point> {
            Ok(Point { seq: u64::from_le_bytes(take(from)?), time_ms: i64::from_le_bytes(take(from)?) })
        };
        Ok(Self {
            object: ObjectKey {
                namespace: NamespaceId(u32::from_le_bytes(take(from)?)),
                id: ObjectId(take(from)?),
                facet: u32::from_le_bytes(take(from)?),
            },
            base: point(from)?,
            last: point(from)?,
            base_pages: u32::from_le_bytes(take(from)?),
            first_ms: i64::from_le_bytes(take(from)?),
            undo: Blob::decode(from)?,
            redo: Blob::decode(from)?,
        })
    }

    /// They are at the start of its redo.
    pub fn read_times_ms(&self, redo: &mut impl Read) -> io::Result<Vec<i64>> {
        (0..self.commits()).map(|_| take(redo).map(i64::from_le_bytes)).collect()
    }
}

pub fn write_redo(tail: &[Arc<Delta>], times_ms: &[i64], out: &mut impl Write) -> io::Result<()> {
    times_ms.iter().try_for_each(|time_ms| out.write_all(&time_ms.to_le_bytes()))?;
    for delta in &tail[..tail.len() - 1] {
        let header = delta.header();
        out.write_all(&header.kept_pages.to_le_bytes())?;
        out.write_all(&header.pages.to_le_bytes())?;
        out.write_all(&header.body_bytes.to_le_bytes())?;
        delta.write_body(out)?;
    }
    Ok(())
}

pub fn read_delta(seq: u64, redo: &mut impl Read, scratch_folder: &Arc<Path>) -> io::Result<Delta> {
    let header = DeltaHeader {
        seq,
        kept_pages: u32::from_le_bytes(take(redo)?),
        pages: u32::from_le_bytes(take(redo)?),
        body_bytes: u64::from_le_bytes(take(redo)?),
    };
    Delta::read(header, redo, scratch_folder)
}
