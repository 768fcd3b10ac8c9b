//! A database's URL. No error quotes a piece of it that could be part of a password.

use std::collections::BTreeMap;
use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ENCODING_ADVICE: &str = "write @ / ? # & and % in a user name or password as %40 %2F %3F %23 %26 and %25";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    MySql,
}

impl Kind {
    pub(crate) fn scheme(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::MySql => "mysql",
        }
    }

    fn option_names(self) -> &'static [&'static str] {
        match self {
            Self::Postgres => &["user", "password", "host", "schema", "sslmode", "sslrootcert"],
            Self::MySql => &["user", "password", "socket", "ssl-mode", "ssl-ca"],
        }
    }
}

/// It has no `Debug`, which would show the password.
pub(crate) struct Address {
    pub kind: Kind,
    pub user: String,
    pub password: Option<String>,
    /// A name, an IP address, or a path for a Unix socket.
    pub host: String,
    pub port: u16,
    pub database: String,
    /// All but those that give one of the fields above.
    options: BTreeMap<&'static str, String>,
}

impl Address {
    /// Not the web's URL grammar, which has no user without a host and reads `+` as a space.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (kind, default_port, rest) = match url.trim().split_once("://") {
            Some(("postgres" | "postgresql", rest)) => (Kind::Postgres, 5432, rest),
            Some(("mysql", rest)) => (Kind::MySql, 3306, rest),
            _ => return Err("it must start with postgres://, postgresql:// or mysql://".into()),
        };
        let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if rest.contains('@') {
            // Then what looks like the host and the database may be the two halves of a password.
            return Err(format!("it has an @ after its host: {ENCODING_ADVICE}"));
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (credentials, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = split_off(credentials, ':');
        let (host, port) = match server.strip_prefix('[').and_then(|server| server.split_once(']')) {
            Some((host, rest)) => (host, (!rest.is_empty()).then(|| rest.strip_prefix(':').unwrap_or("?"))),
            None => split_off(server, ':'),
        };
        if server.contains(',') {
            return Err("it must name one host".into());
        }
        let mut options = parse_options(kind, query)?;
        let address = Self {
            kind,
            user: options.remove("user").unwrap_or(decode(user)?),
            password: options.remove("password").or(password.map(decode).transpose()?),
            host: options.remove("host").or(options.remove("socket")).unwrap_or(decode(host)?),
            port: port.map_or(Ok(default_port), str::parse).map_err(|_| "its port is not a number up to 65535")?,
            database: decode(path.strip_prefix('/').unwrap_or(path))?,
            options,
        };
        let required = [("host", &address.host), ("user", &address.user), ("database", &address.database)];
        match required.iter().find(|(_, value)| value.is_empty()) {
            Some((name, _)) => {
                Err(format!("it names no {name}: write {}://USER:PASSWORD@HOST/DATABASE", kind.scheme()))
            }
            None => Ok(address),
        }
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// The whole URL, password included, with `name` as its schema, or on MySQL as its database.
    pub fn url_of_scratch(mut self, name: &str) -> String {
        let host_option = match self.kind {
            Kind::Postgres => {
                self.options.insert("schema", name.into());
                "host"
            }
            Kind::MySql => {
                self.database = name.into();
                "socket"
            }
        };
        self.options.extend([("user", self.user), (host_option, self.host)]);
        self.options.extend(self.password.map(|password| ("password", password)));
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let query = Vec::from_iter(self.options.iter().map(|(name, value)| format!("{name}={}", encode(value))));
        format!("{}://:{}/{}?{}", self.kind.scheme(), self.port, encode(&self.database), query.join("&"))
    }

    pub fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, host, port, database, .. } = self;
        let host = if host.contains(':') { format!("[{host}]") } else { host.replace('/', "%2F") };
        write!(f, "{}://{user}@{host}:{port}/{database}", self.kind.scheme())?;
        self.option("schema").map_or(Ok(()), |schema| write!(f, "?schema={schema}"))
    }
}

fn parse_options(kind: Kind, query: &str) -> Result<BTreeMap<&'static str, String>, String> {
    let (mut options, known) = (BTreeMap::new(), kind.option_names());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = split_off(option, '=');
        let Some(name) = known.iter().find(|known| **known == name) else {
            let known = known.join(", ");
            return Err(match options.contains_key("password") || value.is_none() {
                true => format!("it has an option that is not one of {known}: {ENCODING_ADVICE}"),
                false => format!("the option `{name}` is not one of {known}"),
            });
        };
        if options.insert(*name, decode(value.unwrap_or(""))?).is_some() {
            return Err(format!("it gives the option `{name}` twice"));
        }
    }
    Ok(options)
}

fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(first, rest)| (first, Some(rest)))
}

fn decode(text: &str) -> Result<String, String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if !decoded.contains('\0') => Ok(decoded.into()),
        _ => Err(format!("a % escape in it does not stand for text: {ENCODING_ADVICE}")),
    }
}
