//! What the `objects` command and the inspector may ask. `docs/objects.md` has the results.

use serde::Deserialize;
use solid_engine::shard::operator::Cell;

use super::Refusal;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Request {
    Classes,
    List(Listing),
    Show(Target),
    Tables(Target),
    Rows {
        #[serde(flatten)]
        target: Target,
        table: String,
        offset: Option<u64>,
        limit: Option<u64>,
        order_by: Option<String>,
        #[serde(default)]
        descending: bool,
    },
    Sql {
        #[serde(flatten)]
        target: Target,
        sql: String,
        #[serde(default)]
        params: Vec<Cell>,
        #[serde(default)]
        write: bool,
        limit: Option<u64>,
        timeout_ms: Option<u64>,
    },
    Values {
        #[serde(flatten)]
        target: Target,
        prefix: Option<String>,
        cursor: Option<String>,
        limit: Option<u64>,
    },
    Usage,
    ObjectUsage(Target),
    Feed {
        cursor: Option<String>,
    },
    ObjectFeed {
        #[serde(flatten)]
        target: Target,
        cursor: Option<String>,
    },
    Alarm(Target),
    Evict {
        #[serde(flatten)]
        target: Target,
        #[serde(default)]
        force: bool,
    },
    Delete(Target),
    History {
        #[serde(flatten)]
        target: Target,
        before: Option<i64>,
        limit: Option<u64>,
    },
    Restore {
        #[serde(flatten)]
        target: Target,
        at: Option<i64>,
        bookmark: Option<String>,
    },
    Pause(Target),
    Resume {
        #[serde(flatten)]
        target: Target,
        /// Every object of the class.
        #[serde(default)]
        all: bool,
    },
}

#[derive(Deserialize)]
pub struct Listing {
    pub class: String,
    pub worker: Option<String>,
    pub search: Option<String>,
    #[serde(default)]
    pub awake: bool,
    pub cursor: Option<String>,
    pub limit: Option<u64>,
}

/// With both an id and a name, the id is tried first.
#[derive(Deserialize)]
pub struct Target {
    pub class: Option<String>,
    pub worker: Option<String>,
    pub id: Option<String>,
    pub name: Option<String>,
    pub facet: Option<u32>,
}

pub struct Bound {
    field: &'static str,
    usual: u64,
    most: u64,
}

pub const PAGE_ENTRIES: Bound = Bound { field: "limit", usual: 100, most: 1_000 };
pub const RESULT_ROWS: Bound = Bound { field: "limit", usual: 1_000, most: 10_000 };
/// The thread's other objects wait this long for a query that runs away.
pub const SQL_TIME_MS: Bound = Bound { field: "timeout in ms", usual: 500, most: 30_000 };

impl Bound {
    pub fn check(&self, asked: Option<u64>) -> Result<u64, Refusal> {
        let refusal = || Refusal::invalid(format_args!("The {} must be from 1 to {}.", self.field, self.most));
        Some(asked.unwrap_or(self.usual)).filter(|value| (1..=self.most).contains(value)).ok_or_else(refusal)
    }
}
