//! An object's SQLite file as of one moment, read as it comes from the owner.

use std::io::{self, Cursor, Read};

use serde_json::Value;
use solid_engine::shard::operator::{Order, Task};
use solid_protocol::{Kind, Message, Port};

use super::{Operator, Refusal, unreadable};
use crate::control::calls;

pub struct Download {
    pub size_bytes: u64,
    stream: Port,
    piece: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Download {
    pub fn new(size_bytes: u64, stream: Port) -> Self {
        Self { size_bytes, stream, piece: Cursor::default(), has_ended: false }
    }

    /// For one that has not been read from.
    pub fn into_stream(self) -> Port {
        self.stream
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64 && !self.has_ended {
            let message = pollster::block_on(self.stream.receive());
            match message.kind {
                Kind::Data => self.piece = Cursor::new(message.body.into_bytes().into()),
                Kind::End => self.has_ended = true,
                _ => return Err(io::Error::other(calls::cause_of(message))),
            }
            self.stream.send(Message { code: self.piece.get_ref().len() as u32, ..Message::new(Kind::Credit) });
        }
        self.piece.read(buffer)
    }
}

impl Operator<'_> {
    pub fn download(&self, target: Value) -> Result<Download, Refusal> {
        let target = serde_json::from_value(target).map_err(unreadable)?;
        let object = self.find(&target)?;
        let order = Order::Storage { facet: object.facet_number(&target)?, task: Task::Download };
        let pending = self.send(object.address(), &order);
        Ok(Download::new(self.answer_to(&pending, object.address().key.namespace)?, pending.side))
    }
}
