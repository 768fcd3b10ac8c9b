//! SQL values as JSON, exactly: what a JavaScript number or string cannot hold is an object that names its type.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use solid_storage::{RowSink, Value};

const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// A result ends with the row that passes this.
pub(super) const MAX_RESULT_BYTES: usize = 8 << 20;
/// One row can have 100 columns of 8 MB.
const MAX_BYTES_WITH_LAST_ROW: usize = 4 * MAX_RESULT_BYTES;

/// A parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "Json")]
pub enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl Cell {
    pub(super) fn value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Integer(integer) => Value::Integer(*integer),
            Self::Real(real) => Value::Real(*real),
            Self::Text(text) => Value::Text(text),
            Self::Blob(blob) => Value::Blob(blob),
        }
    }

    fn read(json: &Json) -> Option<Self> {
        Some(match json {
            Json::Null => Self::Null,
            Json::Number(number) if number.is_f64() => Self::Real(number.as_f64()?),
            Json::Number(number) => Self::Integer(number.as_i64()?),
            Json::String(text) => Self::Text(text.clone().into()),
            Json::Object(fields) if fields.len() == 1 => {
                let (kind, text) = fields.iter().next()?;
                match (kind.as_str(), text.as_str()?) {
                    ("integer", text) => Self::Integer(text.parse().ok()?),
                    ("real", text) => Self::Real(text.parse().ok()?),
                    ("text", text) => Self::Text(hex::decode(text).ok()?),
                    ("blob", text) => Self::Blob(hex::decode(text).ok()?),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}

impl TryFrom<Json> for Cell {
    type Error = &'static str;

    fn try_from(json: Json) -> Result<Self, Self::Error> {
        Self::read(&json)
            .ok_or(r#"a parameter must be null, a number, a string, {"integer": "digits"} or {"blob": "hex digits"}"#)
    }
}

impl From<Cell> for Json {
    fn from(cell: Cell) -> Self {
        to_json(cell.value())
    }
}

fn to_json(value: Value<'_>) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Integer(integer) if integer.unsigned_abs() <= MAX_SAFE_INTEGER => integer.into(),
        Value::Integer(integer) => json!({ "integer": integer.to_string() }),
        Value::Real(real) if real.is_finite() => real.into(),
        Value::Real(real) => json!({ "real": real.to_string().replace("inf", "Infinity") }),
        Value::Text(text) => str::from_utf8(text).map_or_else(|_| json!({ "text": hex::encode(text) }), Json::from),
        Value::Blob(blob) => json!({ "blob": hex::encode(blob) }),
    }
}

#[derive(Default)]
pub(super) struct Rows {
    pub done: Vec<Vec<Json>>,
    row: Vec<Json>,
    bytes: usize,
    max_rows: usize,
}

impl Rows {
    pub fn up_to(max_rows: usize) -> Self {
        Self { max_rows, ..Self::default() }
    }

    pub fn has_dropped_one(&self) -> bool {
        self.bytes > MAX_BYTES_WITH_LAST_ROW
    }
}

impl RowSink for Rows {
    fn cell(&mut self, value: Value<'_>) {
        self.bytes += size_of::<Json>() + value.bytes().len();
        if self.bytes <= MAX_BYTES_WITH_LAST_ROW {
            self.row.push(to_json(value));
        }
    }

    fn end_row(&mut self) -> bool {
        if self.bytes <= MAX_BYTES_WITH_LAST_ROW {
            self.done.push(std::mem::take(&mut self.row));
        }
        self.done.len() < self.max_rows && self.bytes < MAX_RESULT_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_comes_back_from_its_json() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2_000 {
            let bytes: Vec<_> = (0..random.u8(..4)).map(|_| random.u8(..)).collect();
            let real = Some(f64::from_bits(random.u64(..))).filter(|real| !real.is_nan()).unwrap_or(f64::NEG_INFINITY);
            let integer = random.i64(..) >> random.u8(..64);
            for value in [Value::Integer(integer), Value::Real(real), Value::Text(&bytes), Value::Blob(&bytes)] {
                let cell: Cell = serde_json::from_str(&to_json(value).to_string()).unwrap();
                assert_eq!(cell.value(), value);
            }
        }
    }
}
