//! The cells of a query's rows on their way to another isolate: packed, which is quicker for many, or as JSON.

use serde::Serialize;
use solid_storage::{RowSink, Value};

/// Up to here a double holds every integer, and is written as one.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

const END: u8 = 0;
const NULL: u8 = 1;
const INTEGER: u8 = 2;
const REAL: u8 = 3;
const TEXT: u8 = 4;
const BLOB: u8 = 5;
/// A tag, then a number or the length of the bytes that follow.
const HEADER_BYTES: usize = 9;

pub struct PackedCells {
    pub bytes: Vec<u8>,
    pub max_bytes: usize,
    pub has_blobs: bool,
}

impl PackedCells {
    pub fn new(max_bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(256), max_bytes, has_blobs: false }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.push(END, 0);
        self.bytes
    }

    fn push(&mut self, tag: u8, word: u64) {
        let mut header = [tag; HEADER_BYTES];
        header[1..].copy_from_slice(&word.to_le_bytes());
        self.bytes.extend_from_slice(&header);
    }

    fn push_bytes(&mut self, tag: u8, bytes: &[u8]) {
        self.push(tag, bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }
}

impl RowSink for PackedCells {
    fn cell(&mut self, value: Value<'_>) {
        match value {
            Value::Integer(integer) => self.push(INTEGER, integer as u64),
            // As through JSON.stringify, -0 becomes 0 and an infinity null.
            Value::Real(real) if real.abs() < MAX_EXACT_INTEGER && real as i64 as f64 == real => {
                self.push(INTEGER, real as i64 as u64)
            }
            Value::Real(real) if real.is_finite() => self.push(REAL, real.to_bits()),
            Value::Null | Value::Real(_) => self.push(NULL, 0),
            Value::Text(text) => self.push_bytes(TEXT, text),
            Value::Blob(blob) => {
                self.has_blobs = true;
                self.push_bytes(BLOB, blob);
            }
        }
    }

    fn end_row(&mut self) -> bool {
        self.bytes.len() <= self.max_bytes
    }
}

/// Takes the next cell off the front, or else the mark that ends a query's cells.
pub fn take_cell<'a>(packed: &mut &'a [u8]) -> Option<Value<'a>> {
    let (&[tag, word @ ..], rest) = packed.split_first_chunk::<HEADER_BYTES>()?;
    *packed = rest;
    let word = u64::from_le_bytes(word);
    match tag {
        NULL => Some(Value::Null),
        INTEGER => Some(Value::Integer(word as i64)),
        REAL => Some(Value::Real(f64::from_bits(word))),
        TEXT => packed.split_off(..word as usize).map(Value::Text),
        BLOB => packed.split_off(..word as usize).map(Value::Blob),
        _ => None,
    }
}

/// Appends the value and a comma.
pub fn push_json(json: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(&mut *json, value).expect("a cell is plain JSON");
    json.push(b',');
}

/// Appends the cells as one array, which is cut short once `json` has passed `max_bytes`.
pub fn push_json_array(json: &mut Vec<u8>, mut packed: &[u8], max_bytes: usize) {
    json.reserve(packed.len());
    json.push(b'[');
    while let Some(cell) = take_cell(&mut packed).filter(|_| json.len() <= max_bytes) {
        match cell {
            Value::Null => push_json(json, &()),
            Value::Integer(integer) => push_json(json, &integer),
            Value::Real(real) => push_json(json, &real),
            Value::Text(text) => match str::from_utf8(text) {
                Ok(text) => push_json(json, text),
                Err(_) => push_json(json, &String::from_utf8_lossy(text)),
            },
            Value::Blob(blob) => push_json(json, blob),
        }
    }
    json.pop_if(|last| *last == b',');
    json.push(b']');
}
