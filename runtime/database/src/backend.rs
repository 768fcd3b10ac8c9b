//! The one place that tells the two kinds of server apart.

use solid_engine::store::StoreError;

use crate::address::{Address, Kind};
use crate::statement::{Reply, Request};
use crate::{mysql, postgres};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    /// The connection has ended, perhaps long before this statement.
    Closed,
    /// The statement met a lock and was rolled back.
    Busy,
    NoTable,
    /// The user lacks a privilege.
    Denied,
    Unsafe,
    Other,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn other(message: impl ToString) -> Self {
        Self { kind: FailureKind::Other, message: message.to_string() }
    }
}

impl From<Failure> for StoreError {
    fn from(failure: Failure) -> Self {
        Self::Database(failure.message)
    }
}

/// A server setting, the values that we refuse, and what is wrong with them and what to do.
pub(crate) type Rule = (&'static str, fn(&str) -> bool, &'static str);

/// `settings` are names and values. A name may occur many times, or not at all.
pub(crate) fn check_settings(settings: &[(String, String)], rules: &[Rule]) -> Result<(), Failure> {
    for (name, is_refused, advice) in rules {
        if let Some((_, value)) = settings.iter().find(|(setting, value)| setting == name && is_refused(value)) {
            return Err(Failure { kind: FailureKind::Unsafe, message: format!("{name} is {value}, {advice}") });
        }
    }
    Ok(())
}

pub(crate) struct Backend {
    /// The URL without its password.
    pub name: String,
    server: Server,
}

enum Server {
    Postgres(Box<postgres::Server>),
    MySql(mysql::Server),
}

pub(crate) enum Connection {
    Postgres(Box<postgres::Connection>),
    MySql(mysql::Connection),
}

impl Backend {
    pub fn new(address: Address) -> Result<Self, String> {
        let server = match address.kind {
            Kind::Postgres => Server::Postgres(Box::new(postgres::Server::new(&address)?)),
            Kind::MySql => Server::MySql(mysql::Server::new(&address)?),
        };
        Ok(Self { name: address.to_string(), server })
    }

    /// Each new connection checks the settings, because it may reach another server than the last one did.
    pub async fn connect(&self) -> Result<Connection, Failure> {
        Ok(match &self.server {
            Server::Postgres(server) => Connection::Postgres(Box::new(server.connect().await?)),
            Server::MySql(server) => Connection::MySql(server.connect().await?),
        })
    }
}

impl Connection {
    pub async fn run(&mut self, request: Request<'_>) -> Result<Reply, Failure> {
        match self {
            Self::Postgres(connection) => connection.run(request).await,
            Self::MySql(connection) => connection.run(request).await,
        }
    }

    /// Runs SQL that has no parameters, and no rows worth reading.
    pub async fn execute_text(&mut self, sql: &str) -> Result<(), Failure> {
        match self {
            Self::Postgres(connection) => connection.execute_text(sql).await,
            Self::MySql(connection) => connection.execute_text(sql).await,
        }
    }

    /// It may be repeated.
    pub async fn create_imports(&mut self) -> Result<(), Failure> {
        match self {
            Self::Postgres(connection) => connection.create_imports().await,
            Self::MySql(connection) => connection.create_imports().await,
        }
    }

    /// From here on the connection only reads, and all that it reads is of one moment.
    pub async fn begin_snapshot(&mut self) -> Result<(), Failure> {
        match self {
            Self::Postgres(connection) => connection.begin_snapshot().await,
            Self::MySql(connection) => connection.begin_snapshot().await,
        }
    }

    /// Makes the tables and their first documents. It may fail if another node does so at the same time.
    pub async fn create_schema(&mut self, version: i64, secret_hex: &str) -> Result<(), Failure> {
        match self {
            Self::Postgres(connection) => connection.create_schema(version, secret_hex).await,
            Self::MySql(connection) => connection.create_schema(version, secret_hex).await,
        }
    }
}
