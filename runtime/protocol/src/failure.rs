//! An error on its way to a caller.

use std::fmt;

use crate::{Kind, Message, Payload};

/// The contents of a [`Kind::Throw`] message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Each bit becomes a property of the JavaScript error.
    pub flags: u32,
    /// `<class>: <message>`, as in `TypeError: no such thing`.
    pub description: String,
    /// The thrown value, serialized, when JavaScript threw it.
    pub value: Payload,
}

impl Failure {
    pub const REMOTE: u32 = 1;
    pub const RETRYABLE: u32 = 2;
    pub const OVERLOADED: u32 = 4;
    pub const OBJECT_RESET: u32 = 8;

    /// A plain `Error`.
    pub fn error(message: impl fmt::Display) -> Self {
        Self::of_class("Error", message)
    }

    pub fn of_class(class: &str, message: impl fmt::Display) -> Self {
        Self { flags: 0, description: format!("{class}: {message}"), value: Payload::None }
    }

    /// What a party sees when the other one went away without a word.
    pub fn disconnected() -> Self {
        Self::error("Network connection lost.").with(Self::RETRYABLE)
    }

    pub fn with(mut self, flags: u32) -> Self {
        self.flags |= flags;
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for Message {
    fn from(failure: Failure) -> Self {
        Self { code: failure.flags, head: failure.description, body: failure.value, ..Self::new(Kind::Throw) }
    }
}

impl From<Message> for Failure {
    /// Reads a message that came in place of the expected one.
    fn from(message: Message) -> Self {
        match message.kind {
            Kind::Throw => Self { flags: message.code, description: message.head, value: message.body },
            _ => Self::disconnected(),
        }
    }
}
