//! The driver for MySQL.

mod sql;

use std::collections::HashMap;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, Opts, OptsBuilder, SslOpts};

use crate::address::Address;
use crate::backend::{Failure, FailureKind, Rule, check_settings};
use crate::statement::{Cell, Reply, Request, Row, Statement, Value};
use crate::tls::{Mode, Tls};

/// The largest statement saves 512 chunks of 20 KB.
const MIN_PACKET_BYTES: u64 = 16 << 20;
/// A statement is prepared for each number of rows, and the server has one limit for all its clients.
const MAX_PREPARED: usize = 64;

const ER_DBACCESS_DENIED: u16 = 1044;
const ER_BAD_NULL: u16 = 1048;
const ER_SERVER_SHUTDOWN: u16 = 1053;
const ER_NO_SUCH_TABLE: u16 = 1146;
const ER_LOCK_WAIT_TIMEOUT: u16 = 1205;
const ER_LOCK_DEADLOCK: u16 = 1213;
const ER_CONNECTION_KILLED: u16 = 1927;
const ER_CLIENT_INTERACTION_TIMEOUT: u16 = 4031;

const RULES: &[Rule] = &[
    ("read_only", |value| value != "OFF", "so nothing can be written: connect to the primary, or set read_only = OFF"),
    ("innodb_read_only", |value| value != "OFF", "so nothing can be written: connect to the primary"),
    (
        "innodb_flush_log_at_trx_commit",
        |value| matches!(value, "0" | "2"),
        "so a crash can lose acknowledged writes: set innodb_flush_log_at_trx_commit = 1",
    ),
    (
        "innodb_doublewrite",
        |value| matches!(value, "OFF" | "DETECT_ONLY"),
        "so a power cut can damage pages: set innodb_doublewrite = ON",
    ),
    (
        "innodb_flush_method",
        |value| matches!(value, "nosync" | "littlesync"),
        "so a power cut can lose acknowledged writes: set innodb_flush_method = O_DIRECT",
    ),
    ("wsrep_on", |value| value == "ON", "and Galera does not share the row locks that fence nodes: use one primary"),
    (
        "max_allowed_packet",
        |value| value.parse().is_ok_and(|bytes: u64| bytes < MIN_PACKET_BYTES),
        "which is too small for a checkpoint: set max_allowed_packet = 16M or more",
    ),
    ("a table outside InnoDB", |_| true, "which is not safe in a crash: run ALTER TABLE ... ENGINE = InnoDB on it"),
];

const BINARY_LOG_RULES: &[Rule] = &[
    ("sync_binlog", |value| value != "1", "so a power cut can lose acknowledged writes: set sync_binlog = 1"),
    ("binlog_format", |value| value == "STATEMENT", "which cannot log our writes: set binlog_format = ROW"),
];

pub(crate) struct Server {
    options: Opts,
    /// For a server that offers no TLS, if that will do.
    plain_options: Option<Opts>,
}

impl Server {
    pub fn new(address: &Address) -> Result<Self, String> {
        let plain = OptsBuilder::default()
            .ip_or_hostname(&address.host)
            .tcp_port(address.port)
            .socket(address.is_socket().then_some(&address.host))
            .prefer_socket(false)
            .user(Some(&address.user))
            .pass(address.password.as_ref())
            .db_name(Some(&address.database))
            .client_found_rows(true)
            .stmt_cache_size(0)
            .init(sql::SESSION.to_vec());
        let tls = tls_of(address)?;
        if tls.mode == Mode::Disable || address.is_socket() {
            return Ok(Self { options: plain.into(), plain_options: None });
        }
        let options = plain.clone().ssl_opts(ssl_options(&tls)).into();
        Ok(Self { options, plain_options: (tls.mode == Mode::Prefer).then(|| plain.into()) })
    }

    pub async fn connect(&self) -> Result<Connection, Failure> {
        let mut client = match (Conn::new(self.options.clone()).await, &self.plain_options) {
            (Err(Error::Driver(DriverError::NoClientSslFlagFromServer)), Some(plain)) => {
                Conn::new(plain.clone()).await?
            }
            (outcome, _) => outcome?,
        };
        let mut settings: Vec<(String, String)> = client.query(sql::VARIABLES).await?;
        settings.extend(client.query::<(String, String), _>(sql::OTHER_ENGINES).await?);
        check_settings(&settings, RULES)?;
        if settings.iter().any(|(name, value)| name == "log_bin" && value == "ON") {
            check_settings(&settings, BINARY_LOG_RULES)?;
        }
        Ok(Connection { client, prepared: HashMap::new() })
    }
}

fn tls_of(address: &Address) -> Result<Tls, String> {
    let roots_file = address.option("ssl-ca");
    let mode = match address.option("ssl-mode").map(str::to_ascii_uppercase).as_deref() {
        None if roots_file.is_some() => Mode::VerifyChain,
        Some("DISABLED") => Mode::Disable,
        Some("PREFERRED") | None => Mode::Prefer,
        Some("REQUIRED") => Mode::Require,
        Some("VERIFY_CA") => Mode::VerifyChain,
        Some("VERIFY_IDENTITY") => Mode::VerifyName,
        Some(_) => return Err("ssl-mode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY".into()),
    };
    Tls::new(mode, "ssl-ca", roots_file)
}

fn ssl_options(tls: &Tls) -> SslOpts {
    // The driver takes the process's provider. This fails only if there is one already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    if tls.roots.is_empty() {
        return SslOpts::default().with_danger_accept_invalid_certs(true);
    }
    let roots = tls.roots.iter().map(|root| root.to_vec().into()).collect();
    let options = SslOpts::default().with_disable_built_in_roots(true).with_root_certs(roots);
    if tls.mode == Mode::VerifyName {
        return options;
    }
    // The driver forgives the error whose text has this word, and rustls now puts only the expected name in that text.
    // The name is checked after the chain, so no other error is forgiven.
    options.with_danger_skip_domain_validation(true).with_danger_tls_hostname_override(Some("NotValidForName.invalid"))
}

pub(crate) struct Connection {
    client: Conn,
    prepared: HashMap<(Statement, usize), mysql_async::Statement>,
}

impl Connection {
    pub async fn run(&mut self, Request { statement, values, fence }: Request<'_>) -> Result<Reply, Failure> {
        let prepared = self.prepare(statement, statement.row_width().map_or(1, |width| values.len() / width)).await?;
        let parameters: Vec<_> = values.iter().chain(fence).map(parameter).collect();
        match self.client.exec(prepared, parameters).await {
            Ok(rows) => {
                Ok(Reply { rows: rows.into_iter().map(cells).collect(), has_matched: self.client.affected_rows() > 0 })
            }
            Err(Error::Server(refusal)) if refusal.code == ER_BAD_NULL && !fence.is_empty() => Ok(Reply::default()),
            Err(error) => Err(error.into()),
        }
    }

    async fn prepare(&mut self, statement: Statement, rows: usize) -> Result<mysql_async::Statement, Error> {
        if let Some(prepared) = self.prepared.get(&(statement, rows)) {
            return Ok(prepared.clone());
        }
        if self.prepared.len() >= MAX_PREPARED {
            for (_, prepared) in self.prepared.drain() {
                self.client.close(prepared).await?;
            }
        }
        let prepared = self.client.prep(sql::text(statement, rows)).await?;
        self.prepared.insert((statement, rows), prepared.clone());
        Ok(prepared)
    }

    pub async fn execute_text(&mut self, sql: &str) -> Result<(), Failure> {
        Ok(self.client.query_drop(sql).await?)
    }

    pub async fn create_imports(&mut self) -> Result<(), Failure> {
        Ok(self.client.query_drop(sql::CREATE_IMPORTS).await?)
    }

    pub async fn begin_snapshot(&mut self) -> Result<(), Failure> {
        for statement in sql::BEGIN_SNAPSHOT {
            self.client.query_drop(statement).await?;
        }
        Ok(())
    }

    pub async fn create_schema(&mut self, version: i64, secret_hex: &str) -> Result<(), Failure> {
        for statement in sql::create_schema(version, secret_hex) {
            self.client.query_drop(statement).await?;
        }
        Ok(())
    }
}

fn parameter(value: &Value) -> mysql_async::Value {
    match *value {
        Value::Null => mysql_async::Value::NULL,
        Value::Int(int) => int.into(),
        Value::Bytes(bytes) => bytes.into(),
    }
}

fn cells(row: mysql_async::Row) -> Row {
    let cell = |value| match value {
        mysql_async::Value::Int(int) => Cell::Int(int),
        mysql_async::Value::Bytes(bytes) => Cell::Bytes(bytes),
        _ => Cell::Null,
    };
    row.unwrap().into_iter().map(cell).collect()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::Server(refusal) => match refusal.code {
                ER_LOCK_WAIT_TIMEOUT | ER_LOCK_DEADLOCK => FailureKind::Busy,
                ER_NO_SUCH_TABLE => FailureKind::NoTable,
                ER_DBACCESS_DENIED => FailureKind::Denied,
                ER_SERVER_SHUTDOWN | ER_CONNECTION_KILLED | ER_CLIENT_INTERACTION_TIMEOUT => FailureKind::Closed,
                _ => FailureKind::Other,
            },
            Error::Io(_) | Error::Driver(DriverError::ConnectionClosed | DriverError::PacketOutOfOrder) => {
                FailureKind::Closed
            }
            _ => FailureKind::Other,
        };
        let message = match error {
            Error::Server(refusal) => refusal.message,
            Error::Io(mysql_async::IoError::Io(cause)) => cause.to_string(),
            Error::Driver(DriverError::NoClientSslFlagFromServer) => "the server does not support TLS".into(),
            Error::Driver(cause) => cause.to_string(),
            other => other.to_string(),
        };
        Self { kind, message }
    }
}
