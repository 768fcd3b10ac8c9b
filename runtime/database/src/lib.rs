//! The store on PostgreSQL and MySQL.
//!
//! Every write is one statement that commits by itself, and that locks and checks its lane's row of `solid_fences`. No
//! transaction is ever left open, so a node that stalls holds up nobody. The logic is written once, in terms of
//! `Statement`s; a back end is their SQL and a driver.

mod address;
mod backend;
mod catalog;
mod database;
mod history;
mod imports;
mod journal;
mod lane;
mod link;
mod members;
mod moment;
mod mysql;
mod postgres;
mod schema;
mod scratch;
mod statement;
mod tables;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;

use std::sync::Arc;

use solid_engine::durability::DatabaseMoment;
use solid_engine::store::SharedStore;

use address::Address;
use backend::{Backend, Failure, FailureKind};
pub use scratch::Scratch;

/// None of these holds the password.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the database URL is not valid: {0}")]
    Url(String),
    /// The server cannot be reached, or has turned us away. Trying again may help.
    #[error("{0}")]
    Database(String),
    #[error("no server has ever run on {0}")]
    Unused(String),
    /// The server is set up in a way that could lose acknowledged writes, or that takes none.
    #[error("{0}")]
    Unsafe(String),
    #[error(
        "the database has version {0} of the schema, and this program knows none after version {known}: upgrade solid-workerd",
        known = schema::VERSION
    )]
    NewerSchema(i64),
}

impl From<Failure> for OpenError {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::Unsafe => Self::Unsafe(failure.message),
            _ => Self::Database(failure.message),
        }
    }
}

/// Connects, checks the server's settings, and makes the tables if they are missing.
///
/// This and every method of the store block, and must not be called from a task of a tokio runtime.
pub fn open(url: &str) -> Result<Arc<dyn SharedStore>, OpenError> {
    let backend = Address::parse(url).and_then(Backend::new).map_err(OpenError::Url)?;
    Ok(Arc::new(database::Database::open(Arc::new(backend))?))
}

/// Like [`open`], but a database without the tables is an error: for commands, which may have been given the wrong one.
pub fn open_existing(url: &str) -> Result<Arc<dyn SharedStore>, OpenError> {
    Ok(Arc::new(database::Database::open(existing_backend(url)?)?))
}

/// Has all that was committed before the call, and nothing that is committed after its first read. It writes nothing.
pub fn open_moment(url: &str) -> Result<Box<dyn DatabaseMoment>, OpenError> {
    let backend = existing_backend(url)?;
    schema::prepare(&mut link::Link::new(&backend))?;
    Ok(Box::new(moment::Moment::begin(&backend)?))
}

fn existing_backend(url: &str) -> Result<Arc<Backend>, OpenError> {
    let backend = Arc::new(Address::parse(url).and_then(Backend::new).map_err(OpenError::Url)?);
    if schema::stored_version(&mut link::Link::new(&backend))?.is_none() {
        return Err(OpenError::Unused(describe(url)));
    }
    Ok(backend)
}

/// The URL as logs may show it: without its password.
pub fn describe(url: &str) -> String {
    Address::parse(url).map_or_else(|_| "a malformed database URL".into(), |address| address.to_string())
}
