//! A hold on a running server's journal, through its control socket. It lasts as long as one port, which carries
//! questions as JSON and their answers.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use solid_engine::durability::{Durability, HeldFolder, Hold};
use solid_engine::store::{CatalogRows, FacetRow, ImportRow, JournalPosition, ObjectRow, StoreError};
use solid_peer::Link;
use solid_protocol::{Failure, Kind, Message, ObjectKey, Payload, Port};

/// The head of the call that asks for one. Its number changes with the questions or their answers.
pub const HEAD: &str = "hold 1";

#[derive(Serialize, Deserialize)]
enum Question {
    Rows(Option<ObjectKey>),
    Facets(Option<ObjectKey>),
    Imports(Vec<u8>, Vec<u8>),
    Catalog,
    LastBatch,
    Journal(JournalPosition, u64),
}

/// The server's side, on a thread of its own.
pub fn serve(durability: &Arc<Durability>, port: Port) {
    let durability = durability.clone();
    let converse = move || {
        let hold = match durability.hold_journal() {
            Ok(hold) => hold,
            Err(error) => return port.finish(Failure::error(error.to_string())),
        };
        drop(durability);
        port.send(reply(Value::Null));
        while let Message { kind: Kind::Call, head, .. } = pollster::block_on(port.receive()) {
            match answer(&hold, &head) {
                Ok(message) => port.send(message),
                Err(error) => return port.finish(Failure::error(error.to_string())),
            }
        }
    };
    // Without a thread the port closes, and the command says so.
    _ = std::thread::Builder::new().name("export".into()).spawn(converse);
}

fn reply(answer: Value) -> Message {
    Message { head: answer.to_string(), ..Message::new(Kind::Return) }
}

fn answer(hold: &Hold, question: &str) -> Result<Message, StoreError> {
    Ok(match serde_json::from_str(question).map_err(io::Error::from)? {
        Question::Rows(after) => {
            let cells = |(key, row): &(ObjectKey, ObjectRow)| {
                json!((key, row.name.as_deref(), row.seq, row.pages, row.alarm_ms))
            };
            reply(hold.rows(after)?.iter().map(cells).collect())
        }
        Question::Facets(after) => reply(json!(hold.facets(after)?)),
        Question::Imports(after, last) => reply(json!(hold.imports(&after, &last)?)),
        Question::Catalog => reply(json!(hold.catalog()?)),
        Question::LastBatch => reply(json!(hold.last_batch()?)),
        Question::Journal(after, last_batch) => {
            let (position, bytes) = hold.journal(after, last_batch)?.unzip();
            Message { body: Payload::Bytes(bytes.unwrap_or_default().into()), ..reply(json!(position)) }
        }
    })
}

/// The command's side.
pub struct RunningFolder {
    path: PathBuf,
    port: Port,
    _link: Link,
}

impl RunningFolder {
    pub fn hold(link: Link, path: PathBuf) -> io::Result<Self> {
        let (port, far_end) = Port::pair();
        link.send(
            &[],
            Some(Message { head: HEAD.into(), ports: [far_end].into_iter().collect(), ..Message::new(Kind::Call) }),
        );
        let this = Self { path, port, _link: link };
        this.receive::<()>().map(|_| this)
    }

    fn ask<Answer: DeserializeOwned>(&self, question: Question) -> io::Result<(Answer, Payload)> {
        self.port.send(Message { head: json!(question).to_string(), ..Message::new(Kind::Call) });
        self.receive()
    }

    fn receive<Answer: DeserializeOwned>(&self) -> io::Result<(Answer, Payload)> {
        let message = pollster::block_on(self.port.receive());
        if message.kind == Kind::Return {
            return Ok((serde_json::from_str(&message.head)?, message.body));
        }
        let failure = Failure::from(message);
        Err(io::Error::other(if failure == Failure::disconnected() {
            "the server went away"
        } else {
            failure.description.strip_prefix("Error: ").unwrap_or(&failure.description)
        }))
    }
}

impl HeldFolder for RunningFolder {
    fn rows(&self, after: Option<ObjectKey>) -> Result<Vec<(ObjectKey, ObjectRow)>, StoreError> {
        let (rows, _): (Vec<(_, Option<String>, _, _, _)>, _) = self.ask(Question::Rows(after))?;
        let rows = rows.into_iter();
        Ok(rows
            .map(|(key, name, seq, pages, alarm_ms)| {
                (key, ObjectRow { name: name.map(Into::into), seq, pages, alarm_ms })
            })
            .collect())
    }

    fn facets(&self, after: Option<ObjectKey>) -> Result<Vec<FacetRow>, StoreError> {
        Ok(self.ask(Question::Facets(after))?.0)
    }

    fn imports(&self, after: &[u8], last: &[u8]) -> Result<Vec<ImportRow>, StoreError> {
        Ok(self.ask(Question::Imports(after.into(), last.into()))?.0)
    }

    fn catalog(&self) -> Result<CatalogRows, StoreError> {
        Ok(self.ask(Question::Catalog)?.0)
    }

    fn last_batch(&self) -> Result<u64, StoreError> {
        Ok(self.ask(Question::LastBatch)?.0)
    }

    fn journal(&self, after: JournalPosition, last: u64) -> Result<Option<(JournalPosition, Vec<u8>)>, StoreError> {
        let (position, bytes): (Option<_>, _) = self.ask(Question::Journal(after, last))?;
        Ok(position.map(|position| (position, bytes.into_bytes().into())))
    }

    fn path(&self) -> PathBuf {
        self.path.clone()
    }
}
