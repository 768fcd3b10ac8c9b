//! The words and flags of `objects`.

use std::path::PathBuf;

use chrono::DateTime;
use serde_json::{Value, json};
use solid_engine::clock;
use solid_protocol::ObjectId;

use crate::control::StateArguments;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the classes, or the objects of one
    List(List),
    /// Show an object's state, tables and facets
    Show(Part),
    /// Run SQL on an object's database
    Sql(Sql),
    /// Show what an object has stored with storage.put()
    Values {
        #[command(flatten)]
        part: Part,
        /// Only keys that start with this
        #[arg(long, value_name = "TEXT")]
        prefix: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Save an object's database as a SQLite file
    Download {
        #[command(flatten)]
        part: Part,
        /// A file that does not exist yet
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Move an object's alarm to now
    Alarm(Object),
    /// Stop an object's calls, alarms and socket messages
    Pause(Object),
    /// Let a paused object run again
    Resume {
        /// Every object of the class
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        object: Object,
    },
    /// Show what each class and the busiest objects have used, and which objects loop or are paused
    Usage(Common),
    /// Take an object out of memory
    Evict {
        #[command(flatten)]
        object: Object,
        /// Even if it is busy, which fails its calls and closes its sockets
        #[arg(long)]
        force: bool,
    },
    /// Delete an object's data, alarm and facets, and close its sockets
    Delete {
        #[command(flatten)]
        object: Object,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// List the states that an object can be restored to, newest first
    History {
        #[command(flatten)]
        object: Object,
        /// Only those before a time like 2027-01-02T09:30:00Z or "10 minutes ago"
        #[arg(long, value_name = "TIME", value_parser = time_ms)]
        before: Option<i64>,
        /// How many to show [default: 100]
        #[arg(long, value_name = "COUNT")]
        limit: Option<u64>,
    },
    /// Take an object back to an earlier state
    Restore {
        #[command(flatten)]
        object: Object,
        /// A time like 2027-01-02T09:30:00Z or "10 minutes ago"
        #[arg(long, value_name = "TIME", value_parser = time_ms, required_unless_present = "bookmark")]
        at: Option<i64>,
        /// From `history`, from the object's code, or from an earlier restore or deletion
        #[arg(long, conflicts_with = "at")]
        bookmark: Option<String>,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// The Worker that has the class, if several have one of its name
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub state: StateArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = None)]
pub struct Paging {
    /// How many to show
    #[arg(long, value_name = "COUNT", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    pub limit: u64,
    /// Show them all
    #[arg(long, conflicts_with = "limit")]
    pub all: bool,
    /// Go on from where an earlier listing ended
    #[arg(long, value_name = "CURSOR", allow_hyphen_values = true)]
    pub cursor: Option<String>,
}

#[derive(clap::Args)]
pub struct List {
    pub class: Option<String>,
    /// Only those with this in their name, or whose id starts with it
    #[arg(long, value_name = "TEXT", requires = "class")]
    pub search: Option<String>,
    /// Only those that are in memory
    #[arg(long, requires = "class")]
    pub awake: bool,
    #[command(flatten)]
    pub paging: Paging,
    #[command(flatten)]
    pub common: Common,
}

#[derive(clap::Args)]
pub struct Object {
    /// CLASS NAME, CLASS ID, or only ID
    #[arg(value_name = "OBJECT", num_args = 1..=2, required = true, action = clap::ArgAction::Set)]
    pub words: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

/// An object, or one of its facets.
#[derive(clap::Args)]
pub struct Part {
    /// One of its facets, by the number that `show` gives
    #[arg(long, value_name = "NUMBER")]
    pub facet: Option<u32>,
    #[command(flatten)]
    pub object: Object,
}

#[derive(clap::Args)]
pub struct Sql {
    /// CLASS NAME, CLASS ID, or only ID, and then the SQL
    #[arg(value_names = ["OBJECT", "SQL"], num_args = 2..=3, required = true, action = clap::ArgAction::Set)]
    pub words: Vec<String>,
    /// The value of the next `?`: JSON, or else text
    #[arg(short, long = "param", value_name = "VALUE", allow_hyphen_values = true, value_parser = parameter)]
    pub params: Vec<Value>,
    /// Let it write. If it does, a running instance is restarted
    #[arg(long)]
    pub write: bool,
    /// The most rows to show [default: 1000]
    #[arg(long, value_name = "COUNT")]
    pub limit: Option<u64>,
    /// How long it may hold the object's thread [default: 500]
    #[arg(long, value_name = "MS")]
    pub timeout_ms: Option<u64>,
    /// One of its facets, by the number that `show` gives
    #[arg(long, value_name = "NUMBER")]
    pub facet: Option<u32>,
    #[command(flatten)]
    pub common: Common,
}

fn parameter(text: &str) -> Result<Value, std::convert::Infallible> {
    Ok(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
}

/// A time without an offset is refused, since the server and the operator may be in different zones.
fn time_ms(text: &str) -> Result<i64, String> {
    const FORMS: &str = r#"write a time like 2027-01-02T09:30:00Z, 2027-01-02T10:30:00+01:00 or "10 minutes ago""#;
    let Some(span) = text.trim().strip_suffix("ago") else {
        return DateTime::parse_from_rfc3339(text.trim()).map(|time| time.timestamp_millis()).map_err(|_| FORMS.into());
    };
    let span = humantime::parse_duration(span).map_err(|cause| format!("{cause}; {FORMS}"))?;
    Ok(clock::now_ms().saturating_sub_unsigned(span.as_millis().try_into().unwrap_or(u64::MAX)))
}

impl Object {
    /// `fields` are those that `op` takes beside the object.
    pub fn request(&self, op: &str, mut fields: Value) -> Value {
        let (class, word) = (self.words.first().filter(|_| self.words.len() > 1), &self.words[self.words.len() - 1]);
        (fields["op"], fields["class"], fields["worker"]) = (op.into(), json!(class), json!(self.common.worker));
        fields["id"] = json!(word.parse::<ObjectId>().is_ok().then_some(word));
        fields["name"] = json!(class.and(Some(word)));
        fields
    }
}

impl Part {
    pub fn request(&self, op: &str, mut fields: Value) -> Value {
        fields["facet"] = self.facet.into();
        self.object.request(op, fields)
    }
}
