//! Bytes to messages and back, on tungstenite's frame headers.
//!
//! Its `WebSocket` type would answer a close frame itself, which is for Workers code to do, and would keep buffers
//! for an idle connection. This keeps only the message that is arriving.

use std::io::Cursor;

use tungstenite::error::{Error, ProtocolError};
use tungstenite::protocol::Role;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Data, OpCode};

pub const MAX_MESSAGE_BYTES: usize = 32 * 1024 * 1024;
pub const MAX_CONTROL_BYTES: usize = 125;
const MAX_HEADER_BYTES: usize = 14;

/// The code and reason to close with, in workerd's words.
#[derive(Debug, PartialEq, Eq)]
pub struct Violation(pub u16, pub String);

fn protocol_error(reason: impl Into<String>) -> Violation {
    Violation(1002, reason.into())
}

struct Frame {
    header: FrameHeader,
    length_bytes: usize,
    missing_bytes: usize,
}

#[derive(Default)]
pub struct Decoder {
    partial_header: Vec<u8>,
    frame: Option<Frame>,
    /// The type of the data message that has begun.
    opcode: Option<OpCode>,
    /// That message's fragments, and then what has come of the current frame.
    payload: Vec<u8>,
}

impl Decoder {
    /// Consumes `input` up to the end of the next whole message or control frame.
    pub fn next(&mut self, input: &mut &[u8]) -> Result<Option<(OpCode, Vec<u8>)>, Violation> {
        loop {
            if self.frame.is_none() {
                self.frame = self.read_header(input)?;
            }
            let Some(frame) = &mut self.frame else { return Ok(None) };
            let (arrived, rest) = input.split_at(frame.missing_bytes.min(input.len()));
            *input = rest;
            self.payload.extend_from_slice(arrived);
            frame.missing_bytes -= arrived.len();
            let Some(Frame { header, length_bytes, .. }) = self.frame.take_if(|frame| frame.missing_bytes == 0) else {
                return Ok(None);
            };
            let start = self.payload.len() - length_bytes;
            if let Some(mask) = header.mask {
                apply_mask(&mut self.payload[start..], mask);
            }
            if let OpCode::Control(_) = header.opcode {
                return Ok(Some((header.opcode, self.payload.drain(start..).collect())));
            }
            if let Some(opcode) = self.opcode.take_if(|_| header.is_final) {
                return Ok(Some((opcode, std::mem::take(&mut self.payload))));
            }
        }
    }

    fn read_header(&mut self, input: &mut &[u8]) -> Result<Option<Frame>, Violation> {
        let known_bytes = self.partial_header.len();
        self.partial_header.extend_from_slice(&input[..input.len().min(MAX_HEADER_BYTES)]);
        let mut cursor = Cursor::new(&self.partial_header);
        let parsed = FrameHeader::parse(&mut cursor).map_err(|error| match error {
            Error::Protocol(ProtocolError::InvalidOpcode(opcode)) => protocol_error(format!("Unknown opcode {opcode}")),
            error => protocol_error(error.to_string()),
        })?;
        let Some((header, length_bytes)) = parsed else {
            *input = &[];
            return Ok(None);
        };
        *input = &input[cursor.position() as usize - known_bytes..];
        self.partial_header.clear();
        self.check(&header, length_bytes)?;
        Ok(Some(Frame { header, length_bytes: length_bytes as usize, missing_bytes: length_bytes as usize }))
    }

    fn check(&mut self, header: &FrameHeader, length_bytes: u64) -> Result<(), Violation> {
        let total_bytes = length_bytes.saturating_add(self.payload.len() as u64);
        Err(match header.opcode {
            _ if header.rsv2 || header.rsv3 => protocol_error("Received frame had RSV bits 2 or 3 set"),
            _ if header.rsv1 => protocol_error(
                "Received a WebSocket frame whose compression bit was set, but the compression extension was not \
                 negotiated for this connection.",
            ),
            OpCode::Control(_) if !header.is_final => protocol_error("Received fragmented control frame"),
            OpCode::Control(_) if length_bytes > MAX_CONTROL_BYTES as u64 => {
                protocol_error("Control frame is too large")
            }
            OpCode::Control(_) => return Ok(()),
            _ if total_bytes > MAX_MESSAGE_BYTES as u64 => {
                Violation(1009, format!("Message is too large: {total_bytes} > {MAX_MESSAGE_BYTES}"))
            }
            OpCode::Data(Data::Continue) if self.opcode.is_none() => protocol_error("Unexpected continuation frame"),
            OpCode::Data(Data::Continue) => return Ok(()),
            _ if self.opcode.is_some() => protocol_error("Missing continuation frame"),
            opcode => {
                self.opcode = Some(opcode);
                return Ok(());
            }
        })
    }
}

fn apply_mask(bytes: &mut [u8], mask: [u8; 4]) {
    let (words, rest) = bytes.as_chunks_mut::<4>();
    words.iter_mut().for_each(|word| *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes());
    rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

pub fn write_header(output: &mut Vec<u8>, opcode: OpCode, length_bytes: usize, mask: Option<[u8; 4]>) {
    let header = FrameHeader { opcode, mask, ..FrameHeader::default() };
    header.format(length_bytes as u64, output).expect("a vector takes any bytes");
}

pub fn write_frame(output: &mut Vec<u8>, role: Role, opcode: OpCode, payload: &[u8]) {
    let mask = (role == Role::Client).then(rand::random);
    output.reserve(MAX_HEADER_BYTES + payload.len());
    write_header(output, opcode, payload.len(), mask);
    let start = output.len();
    output.extend_from_slice(payload);
    if let Some(mask) = mask {
        apply_mask(&mut output[start..], mask);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};
    use tungstenite::protocol::frame::coding::Control;

    use super::*;

    const TEXT: OpCode = OpCode::Data(Data::Text);
    const PING: OpCode = OpCode::Control(Control::Ping);

    fn decode<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<(OpCode, Vec<u8>)>, Violation> {
        let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
        for mut piece in pieces {
            while let Some(message) = decoder.next(&mut piece)? {
                messages.push(message);
            }
            assert!(piece.is_empty());
        }
        Ok(messages)
    }

    #[test]
    fn messages_come_back_however_they_are_fragmented_and_split() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..60 {
            let (mut wire, mut sent) = (Vec::new(), Vec::new());
            for _ in 0..4 {
                let (mut whole, fragments) = (Vec::new(), random.random_range(1..4));
                for index in 0..fragments {
                    let length = [0, 1, 7, 125, 126, 300, 65_536][random.random_range(0..7)];
                    let payload: Vec<_> = (0..length).map(|at| (at + index) as u8).collect();
                    let (start, role) = (wire.len(), if random.random() { Role::Client } else { Role::Server });
                    write_frame(
                        &mut wire,
                        role,
                        if index == 0 { TEXT } else { OpCode::Data(Data::Continue) },
                        &payload,
                    );
                    whole.extend(payload);
                    if index + 1 < fragments {
                        wire[start] &= 0x7f;
                        write_frame(&mut wire, role, PING, b"between");
                        sent.push((PING, b"between".to_vec()));
                    }
                }
                sent.push((TEXT, whole));
            }
            assert_eq!(decode(wire.chunks(random.random_range(1..40))), Ok(sent));
        }
    }

    #[test]
    fn any_bytes_are_decoded_or_refused() {
        let mut random = StdRng::seed_from_u64(2);
        for _ in 0..2000 {
            let wire: Vec<_> =
                (0..24).map(|_| [0, 1, 2, 3, 0x7e, 0x7f, 0x80, 0x81, 0x89][random.random_range(0..9)]).collect();
            assert_eq!(decode(wire.chunks(1)), decode([&wire[..]]));
        }
    }

    #[test]
    fn a_message_that_is_too_large_is_refused_by_its_header() {
        let mut wire = vec![0x01, 1, b'x'];
        write_header(&mut wire, OpCode::Data(Data::Continue), MAX_MESSAGE_BYTES, None);
        assert_eq!(decode([&wire[..]]), Err(Violation(1009, "Message is too large: 33554433 > 33554432".into())));
    }
}
