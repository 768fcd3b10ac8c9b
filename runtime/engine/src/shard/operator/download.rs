//! Sends an object's SQLite file. The object's events wait while another thread copies it to a scratch file, but not
//! for the reader, and the thread's other objects do not wait at all.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};

use solid_protocol::{Failure, Kind, Message, Port, StreamSender};
use solid_storage::ImageHandle;

use crate::durability::Durability;
use crate::shard::inbox::Mail;
use crate::shard::{ContextId, Shard};

const PIECE_BYTES: u64 = 128 << 10;

impl Shard {
    pub(super) fn begin_download(&mut self, id: ContextId, reply: Port, side: Port) {
        let image = match self.use_session(id, |session| Ok(session.image_handle())) {
            Ok(image) => image,
            Err(cause) => {
                self.reply_when_durable(id, reply, Err(cause));
                return self.leave_if_unwanted(id);
            }
        };
        let (section, inbox, durability) = (self.take_numbers(1), self.inbox.clone(), self.node.durability.clone());
        let work = move || {
            let copied = copy(&image, &durability);
            drop(durability);
            let size_bytes = copied.as_ref().map(|(_, size_bytes)| (*size_bytes).into()).map_err(Failure::error);
            inbox.post(Mail::Errand(Box::new(move |shard| {
                shard.leave_section(id, section);
                shard.reply_when_durable(id, reply, size_bytes);
                shard.leave_if_unwanted(id);
            })));
            if let Ok((file, _)) = copied {
                pollster::block_on(send(file, StreamSender::new(side)));
            }
        };
        // If there is no thread to be had, the ports close, and the asker is told that.
        match (std::thread::Builder::new().name("download".into()).spawn(work), self.instance(id)) {
            (Ok(_), Some(instance)) => instance.mailbox.shut(section),
            _ => self.leave_if_unwanted(id),
        }
    }
}

fn copy(image: &ImageHandle, durability: &Durability) -> io::Result<(File, u64)> {
    let mut file = durability.scratch_file()?;
    image.copy_to(&mut BufWriter::with_capacity(PIECE_BYTES as usize, &file))?;
    let size_bytes = file.stream_position()?;
    file.rewind().map(|()| (file, size_bytes))
}

async fn send(file: File, mut stream: StreamSender) {
    while stream.wait_for_credit().await {
        let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
        match (&file).take(PIECE_BYTES).read_to_end(&mut piece) {
            Ok(0) => return stream.finish(Message::new(Kind::End)),
            Ok(_) => stream.send(piece.into()),
            Err(cause) => return stream.finish(Failure::error(cause)),
        }
    }
}
