//! Why something could not be had from Cloudflare, which decides what happens next.

use std::io;
use std::time::Duration;

#[derive(Debug)]
pub struct Fault {
    pub kind: FaultKind,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// The API says that there is no such thing.
    Absent,
    /// The token is bad, or lacks the permission.
    Denied,
    /// Asking again would give the same.
    Refused,
    /// What came was not whole.
    Damaged,
    /// No answer, or one that says to ask later.
    Unavailable(Option<Duration>),
}

impl Fault {
    pub fn allow_absent<T>(fetched: Result<T, Self>) -> Result<Option<T>, Self> {
        match fetched {
            Err(fault) if fault.kind == FaultKind::Absent => Ok(None),
            fetched => fetched.map(Some),
        }
    }
}

impl FaultKind {
    pub fn because(self, cause: impl ToString) -> Fault {
        Fault { kind: self, cause: cause.to_string() }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        let kind = if error.kind() == io::ErrorKind::InvalidData { FaultKind::Damaged } else { FaultKind::Refused };
        kind.because(error)
    }
}
