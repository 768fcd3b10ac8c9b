//! A throwaway store beside the user's own: a schema on PostgreSQL, a database on MySQL. Its name is random, and no
//! statement here names anything else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::OpenError;
use crate::address::{Address, Kind};
use crate::backend::{Backend, Failure, FailureKind};
use crate::link::Link;

pub(crate) const PREFIX: &str = "solid_compat_";
const PATIENCE: Duration = Duration::from_secs(30);

/// It is removed when dropped.
pub struct Scratch {
    /// The user's own database.
    backend: Arc<Backend>,
    url: String,
    removal: Option<String>,
}

impl Scratch {
    pub fn create(url: &str) -> Result<Self, OpenError> {
        let parse = || Address::parse(url).map_err(OpenError::Url);
        let (address, backend) = (parse()?, Arc::new(Backend::new(parse()?).map_err(OpenError::Url)?));
        let name = format!("{PREFIX}{:016x}", getrandom::u64().map_err(Failure::other)?);
        let (creation, removal, advice) = match address.kind {
            Kind::Postgres => (
                format!("CREATE SCHEMA {name}"),
                format!("DROP SCHEMA IF EXISTS {name} CASCADE"),
                format!(
                    "A scratch schema needs: GRANT CREATE ON DATABASE \"{}\" TO \"{}\"",
                    address.database, address.user
                ),
            ),
            Kind::MySql => (
                format!("CREATE DATABASE {name}"),
                format!("DROP DATABASE IF EXISTS {name}"),
                format!(
                    "A scratch database needs: GRANT ALL ON `{}%`.* TO '{}'",
                    PREFIX.replace('_', r"\_"),
                    address.user
                ),
            ),
        };
        let advised = |failure: Failure| match failure.kind {
            FailureKind::Denied => OpenError::Database(format!("{}. {advice}", failure.message)),
            _ => failure.into(),
        };
        // First, so that nothing is made that this user may not remove.
        execute(&backend, &removal).map_err(advised)?;
        let scratch = Self { backend, url: address.url_of_scratch(&name), removal: Some(removal) };
        execute(&scratch.backend, &creation).map_err(advised)?;
        Ok(scratch)
    }

    /// With the password.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn remove(mut self) -> Result<(), OpenError> {
        self.remove_once()
    }

    fn remove_once(&mut self) -> Result<(), OpenError> {
        let Some(removal) = self.removal.take() else { return Ok(()) };
        execute(&self.backend, &removal).map_err(|failure| {
            OpenError::Database(format!("{}. Scratch data is left there. To remove it: {removal}", failure.message))
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = self.remove_once();
    }
}

/// Waits for the locks of nodes that have just been killed.
fn execute(backend: &Arc<Backend>, sql: &str) -> Result<(), Failure> {
    Link::new(backend).with_connection(Instant::now() + PATIENCE, async |connection| {
        loop {
            match connection.execute_text(sql).await {
                Err(failure) if failure.kind == FailureKind::Busy => {}
                outcome => return outcome,
            }
        }
    })
}
