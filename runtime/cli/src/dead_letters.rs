//! `solid-workerd dead-letters`: lists, retries and drops what the durable mailbox gave up on.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::control::{Control, StateArguments};
use crate::output::Problem;
use crate::table::{print, print_json, print_table, printable, shortened};

pub const CLASS: &str = "DeadLetters";
pub const OBJECT: &str = "index";
const PAGE_LETTERS: usize = 200;
const MAX_NAME_CHARS: usize = 64;
const MAX_ERROR_CHARS: usize = 200;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each with its last error
    List {
        /// Print them in full, as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        state: StateArguments,
    },
    /// Have them delivered again
    Retry(Selection),
    /// Delete them for good
    Drop(Selection),
}

#[derive(clap::Args)]
pub struct Selection {
    /// As `list` shows it
    #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all")]
    ids: Vec<String>,
    /// Every dead letter
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    state: StateArguments,
}

/// What the table shows of one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Letter {
    id: String,
    kind: String,
    class: String,
    object: String,
    name: Option<String>,
    target: Option<String>,
    method: String,
    attempts: u32,
    error: String,
    #[serde(rename = "diedAt")]
    died_at_ms: i64,
}

pub fn run(command: Command) -> Result<(), Problem> {
    match command {
        Command::List { json, state } => list(&state, json),
        Command::Retry(selection) => act(selection, "retry", "Queued"),
        Command::Drop(selection) => act(selection, "drop", "Dropped"),
    }
}

fn list(state: &StateArguments, as_json: bool) -> Result<(), Problem> {
    let letters = read_all(&Control::open(state)?)?;
    if as_json {
        return print_json(&letters.into());
    }
    if letters.is_empty() {
        return print("There are no dead letters.");
    }
    let letters: Vec<Letter> = serde_json::from_value(letters.into()).map_err(Problem::new)?;
    print_table(["ID", "DIED", "KIND", "FROM", "TO", "METHOD", "ATTEMPTS", "ERROR"], letters.into_iter().map(row))
}

fn read_all(control: &Control) -> Result<Vec<Value>, Problem> {
    let mut letters = Vec::new();
    let mut range = json!({ "limit": PAGE_LETTERS });
    loop {
        let page: Vec<Value> = control.call(CLASS, OBJECT, "list", json!([range]))?;
        let Some(last) = page.last() else { return Ok(letters) };
        range["after"] = last["id"].clone();
        letters.extend(page);
    }
}

fn row(letter: Letter) -> [String; 8] {
    let died = chrono::DateTime::from_timestamp(letter.died_at_ms / 1000, 0).unwrap_or_default();
    let sender = shortened(&letter.name.unwrap_or(letter.object), MAX_NAME_CHARS);
    [
        letter.id,
        format!("{died:?}"),
        letter.kind,
        format!("{} {sender}", letter.class),
        letter.target.map_or_else(|| "-".into(), |target| shortened(&target, 2 * MAX_NAME_CHARS)),
        shortened(&letter.method, MAX_NAME_CHARS),
        letter.attempts.to_string(),
        shortened(&letter.error, MAX_ERROR_CHARS),
    ]
}

fn act(Selection { ids, all, state }: Selection, method: &str, verb: &str) -> Result<(), Problem> {
    let which = if all { json!("all") } else { json!(ids) };
    let done: HashSet<String> = Control::open(&state)?.call(CLASS, OBJECT, method, json!([which]))?;
    print(&format!("{verb} {} dead letter{}.", done.len(), if done.len() == 1 { "" } else { "s" }))?;
    let unknown: Vec<_> = ids.iter().filter(|id| !done.contains(*id)).map(|id| printable(id)).collect();
    if unknown.is_empty() {
        Ok(())
    } else {
        Err(Problem::new(format!("There is no dead letter {}.", unknown.join(", "))))
    }
}
