//! The driver for PostgreSQL.

mod sql;

use std::collections::HashMap;
use std::error::Error as _;

use bytes::BytesMut;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::address::Address;
use crate::backend::{Failure, FailureKind, Rule, check_settings};
use crate::scratch;
use crate::statement::{Cell, Reply, Request, Row, Statement, Value};
use crate::tls::{Mode, Tls};

/// The server would cut a longer name short without a word.
const MAX_NAME_BYTES: usize = 63;

const RULES: &[Rule] = &[
    ("pg_is_in_recovery()", |value| value == "true", "so this server is a standby: connect to the primary"),
    ("default_transaction_read_only", |value| value == "on", "so nothing can be written: set it to off"),
    ("fsync", |value| value == "off", "so a power cut can lose acknowledged writes: set fsync = on"),
    ("full_page_writes", |value| value == "off", "so a power cut can damage pages: set full_page_writes = on"),
    (
        "synchronous_commit",
        |value| value == "off",
        "so a crash can lose acknowledged writes: set synchronous_commit = on, for the server or for this user",
    ),
    ("an unlogged table", |_| true, "which a crash would empty: run ALTER TABLE ... SET LOGGED on it"),
];

pub(crate) struct Server {
    config: Config,
    /// The way to try first, and the way to try if that fails.
    ssl_modes: (SslMode, Option<SslMode>),
    tls: MakeRustlsConnect,
    quoted_schema: String,
}

impl Server {
    pub fn new(address: &Address) -> Result<Self, String> {
        let mut config = Config::new();
        config.host(&address.host).port(address.port).user(&address.user).dbname(&address.database);
        if let Some(password) = &address.password {
            config.password(password);
        }
        let schema = address.option("schema").unwrap_or("public");
        if !(1..=MAX_NAME_BYTES).contains(&schema.len()) {
            return Err(format!("schema must be 1 to {MAX_NAME_BYTES} bytes long"));
        }
        // Nodes end stalled sessions that have their own name, and a scratch store's must never end a real cluster's.
        config.application_name(if schema.starts_with(scratch::PREFIX) { schema } else { "solid-workerd" });
        let tls = tls_of(address)?;
        let ssl_modes = match tls.mode {
            _ if address.is_socket() => (SslMode::Disable, None),
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyChain | Mode::VerifyName => (SslMode::Require, None),
        };
        let tls = MakeRustlsConnect::new(tls.client_config().map_err(|error| error.to_string())?);
        Ok(Self { config, ssl_modes, tls, quoted_schema: format!("\"{}\"", schema.replace('"', "\"\"")) })
    }

    pub async fn connect(&self) -> Result<Connection, Failure> {
        let attempt = async |mode| self.config.clone().ssl_mode(mode).connect(self.tls.clone()).await;
        let (client, transport) = match (attempt(self.ssl_modes.0).await, self.ssl_modes.1) {
            (Err(first), Some(mode)) => attempt(mode).await.map_err(|second| {
                // A rule about encryption says least about what is wrong.
                if first.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) { second } else { first }
            })?,
            (outcome, _) => outcome?,
        };
        tokio::spawn(transport);
        client.batch_execute(&format!("SET search_path = {}; {}", self.quoted_schema, sql::SESSION)).await?;
        let rows = client.query_typed(sql::SETTINGS, &[]).await?;
        let settings = rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
        check_settings(&settings.collect::<Result<Vec<_>, Error>>()?, RULES)?;
        Ok(Connection { client, prepared: HashMap::new(), quoted_schema: self.quoted_schema.clone() })
    }
}

fn tls_of(address: &Address) -> Result<Tls, String> {
    let roots_file = address.option("sslrootcert");
    let has_system_roots = roots_file == Some("system");
    let mode = match address.option("sslmode") {
        Some("verify-full") => Mode::VerifyName,
        None if has_system_roots => Mode::VerifyName,
        _ if has_system_roots => return Err("sslrootcert=system needs sslmode=verify-full".into()),
        Some("disable") => Mode::Disable,
        Some("allow") => Mode::Allow,
        Some("prefer") | None => Mode::Prefer,
        Some("require") => Mode::Require,
        Some("verify-ca") => Mode::VerifyChain,
        Some(_) => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".into()),
    };
    Tls::new(mode, "sslrootcert", roots_file.filter(|_| !has_system_roots))
}

pub(crate) struct Connection {
    client: Client,
    prepared: HashMap<Statement, tokio_postgres::Statement>,
    quoted_schema: String,
}

impl Connection {
    pub async fn run(&mut self, request: Request<'_>) -> Result<Reply, Failure> {
        let outcome = self.execute(request).await.map_err(Failure::from);
        if outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Busy) {
            self.client.batch_execute(sql::END_STALLED_SESSIONS).await?;
        }
        outcome
    }

    async fn execute(&mut self, Request { statement, values, fence }: Request<'_>) -> Result<Reply, Error> {
        if !self.prepared.contains_key(&statement) {
            self.prepared.insert(statement, self.client.prepare(&sql::text(statement)).await?);
        }
        let prepared = &self.prepared[&statement];
        let width = statement.row_width().unwrap_or(0);
        let columns: Vec<Vec<_>> = (0..width).map(|column| values[column..].iter().step_by(width).collect()).collect();
        let scalars = if width == 0 { values } else { &[] }.iter().chain(fence);
        let parameters: Vec<&(dyn ToSql + Sync)> =
            columns.iter().map(|column| column as _).chain(scalars.map(|value| value as _)).collect();
        if prepared.columns().is_empty() {
            return Ok(Reply { rows: Vec::new(), has_matched: self.client.execute(prepared, &parameters).await? > 0 });
        }
        let rows = self.client.query(prepared, &parameters).await?;
        Ok(Reply { rows: rows.iter().map(cells).collect::<Result<_, _>>()?, has_matched: false })
    }

    pub async fn execute_text(&mut self, sql: &str) -> Result<(), Failure> {
        Ok(self.client.batch_execute(sql).await?)
    }

    pub async fn create_imports(&mut self) -> Result<(), Failure> {
        Ok(self.client.batch_execute(sql::CREATE_IMPORTS).await?)
    }

    pub async fn begin_snapshot(&mut self) -> Result<(), Failure> {
        Ok(self.client.batch_execute(sql::BEGIN_SNAPSHOT).await?)
    }

    /// One message, and so one transaction, which waits for a rival's and then fails.
    pub async fn create_schema(&mut self, version: i64, secret_hex: &str) -> Result<(), Failure> {
        // Even IF NOT EXISTS would need the right to create schemas.
        let exists = self.client.query_one("SELECT to_regnamespace($1) IS NOT NULL", &[&self.quoted_schema]).await?;
        let namespace =
            if exists.try_get(0)? { String::new() } else { format!("CREATE SCHEMA {};", self.quoted_schema) };
        let script = format!("SET LOCAL lock_timeout = 0; {namespace} {}", sql::create_schema(version, secret_hex));
        Ok(self.client.batch_execute(&script).await?)
    }
}

fn cells(row: &tokio_postgres::Row) -> Result<Row, Error> {
    let cell = |(index, column): (usize, &tokio_postgres::Column)| {
        Ok(match *column.type_() {
            Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map_or(Cell::Null, Cell::Bytes),
            _ => row.try_get::<_, Option<_>>(index)?.map_or(Cell::Null, Cell::Int),
        })
    };
    row.columns().iter().enumerate().map(cell).collect()
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Value::Null => Ok(IsNull::Yes),
            Value::Int(int) => int.to_sql_checked(kind, out),
            Value::Bytes(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::BYTEA)
    }

    to_sql_checked!();
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let is_closed = error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
            let message = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
            return Self { kind: if is_closed { FailureKind::Closed } else { FailureKind::Other }, message };
        };
        let kind = match *refusal.code() {
            SqlState::LOCK_NOT_AVAILABLE | SqlState::T_R_DEADLOCK_DETECTED => FailureKind::Busy,
            SqlState::UNDEFINED_TABLE => FailureKind::NoTable,
            SqlState::INSUFFICIENT_PRIVILEGE => FailureKind::Denied,
            _ if refusal.parsed_severity() == Some(Severity::Fatal) => FailureKind::Closed,
            _ => FailureKind::Other,
        };
        // Its detail may quote a row.
        Self { kind, message: refusal.message().into() }
    }
}
