//! The packets of esbuild's service protocol: a length, an id and one tagged value, all little-endian.

use std::io::{self, Read};

use serde_json::Value;

const NULL: u8 = 0;
const BOOLEAN: u8 = 1;
const INTEGER: u8 = 2;
const STRING: u8 = 3;
const BYTES: u8 = 4;
const LIST: u8 = 5;
const MAP: u8 = 6;

/// The only bytes that are exchanged are source text, so a [`Value`] holds them as strings. They go under this key.
const BYTES_KEY: &str = "contents";

#[derive(Debug, PartialEq)]
pub struct Packet {
    pub id: u32,
    pub is_request: bool,
    pub value: Value,
}

impl Packet {
    pub fn encode(&self) -> Vec<u8> {
        let mut body = ((self.id << 1) | u32::from(!self.is_request)).to_le_bytes().to_vec();
        write_value(&mut body, &self.value, STRING);
        let mut frame = Vec::with_capacity(body.len() + 4);
        write_frame(&mut frame, &body);
        frame
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let frame = read_frame(input)?;
        let body = &mut frame.as_slice();
        let id = read_u32(body)?;
        Ok(Self { id: id >> 1, is_request: id & 1 == 0, value: read_value(body)? })
    }
}

fn write_frame(output: &mut Vec<u8>, bytes: &[u8]) {
    output.extend((bytes.len() as u32).to_le_bytes());
    output.extend(bytes);
}

fn write_value(output: &mut Vec<u8>, value: &Value, string_tag: u8) {
    let mut write_head = |tag, number: u32| {
        output.push(tag);
        output.extend(number.to_le_bytes());
    };
    match value {
        Value::Null => output.push(NULL),
        Value::Bool(boolean) => output.extend([BOOLEAN, u8::from(*boolean)]),
        Value::Number(number) => write_head(INTEGER, number.as_i64().unwrap_or_default() as u32),
        Value::String(string) => {
            output.push(string_tag);
            write_frame(output, string.as_bytes());
        }
        Value::Array(items) => {
            write_head(LIST, items.len() as u32);
            items.iter().for_each(|item| write_value(output, item, STRING));
        }
        Value::Object(entries) => {
            write_head(MAP, entries.len() as u32);
            for (key, value) in entries {
                write_frame(output, key.as_bytes());
                write_value(output, value, if key == BYTES_KEY { BYTES } else { STRING });
            }
        }
    }
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn read_u32(input: &mut impl Read) -> io::Result<u32> {
    read_array(input).map(u32::from_le_bytes)
}

pub fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; read_u32(input)? as usize];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn read_string(input: &mut &[u8]) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&read_frame(input)?).into_owned())
}

fn read_value(input: &mut &[u8]) -> io::Result<Value> {
    match read_array(input)? {
        [NULL] => Ok(Value::Null),
        [BOOLEAN] => Ok((read_array(input)? != [0]).into()),
        [INTEGER] => Ok(read_u32(input)?.cast_signed().into()),
        [STRING | BYTES] => read_string(input).map(Value::String),
        [LIST] => (0..read_u32(input)?).map(|_| read_value(input)).collect(),
        [MAP] => (0..read_u32(input)?).map(|_| Ok((read_string(input)?, read_value(input)?))).collect(),
        [tag] => Err(io::Error::other(format!("unknown tag {tag} in a packet"))),
    }
}
