//! `solid-workerd objects`: the operator's API from a terminal.

mod arguments;
mod shown;
mod usage;

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use serde_json::{Value, json};

pub use self::arguments::Command;
use self::arguments::{Common, List, Object, Paging, Part, Sql};
use crate::control::Control;
use crate::output::Problem;
use crate::table::{print, print_json, printable};

/// The most that the API gives at once.
const PAGE_ENTRIES: u64 = 1_000;

pub fn run(command: Command) -> Result<(), Problem> {
    match command {
        Command::List(arguments) => list(arguments),
        Command::Show(part) => show(&part),
        Command::Sql(Sql { mut words, params, write, limit, timeout_ms, facet, common }) => {
            let fields = json!({
                "sql": words.pop(), "params": params, "write": write, "limit": limit, "timeoutMs": timeout_ms, "facet": facet,
            });
            ask(&Object { words, common }, "sql", fields, shown::query)
        }
        Command::Values { part, prefix, paging } => {
            let request = part.request("values", json!({ "prefix": prefix }));
            let common = &part.object.common;
            common.report(&read_pages(&Control::open(&common.state)?, request, "values", paging)?, shown::values)
        }
        Command::Download { part, output } => download(&part, &output),
        Command::Usage(common) => {
            common.report(&Control::open(&common.state)?.operate(json!({ "op": "usage" }))?, usage::overview)
        }
        Command::Alarm(object) => ask(&object, "alarm", json!({}), shown::alarm),
        Command::Pause(object) => ask(&object, "pause", json!({}), |_| print("Paused.")),
        Command::Resume { object, all: false } => ask(&object, "resume", json!({}), |_| print("Resumed.")),
        Command::Resume { object: Object { words, common }, all: true } => {
            let [class] = &words[..] else { return Err(Problem::new("With --all, name only the class.")) };
            let request = json!({ "op": "resume", "all": true, "class": class, "worker": common.worker });
            let result = Control::open(&common.state)?.operate(request)?;
            common.report(&result, |result| print(&format!("Resumed {}.", result["resumed"])))
        }
        Command::Evict { object, force } => ask(&object, "evict", json!({ "force": force }), shown::eviction),
        Command::Delete { object, yes } => {
            confirm(&object, yes, "Delete all data of")?;
            ask(&object, "delete", json!({}), shown::deletion)
        }
        Command::History { object, before, limit } => {
            ask(&object, "history", json!({ "before": before, "limit": limit }), shown::history)
        }
        Command::Restore { object, at, bookmark, yes } => {
            confirm(&object, yes, "Replace all data of")?;
            ask(&object, "restore", json!({ "at": at, "bookmark": bookmark }), shown::restoration)
        }
    }
}

type Show = fn(&Value) -> Result<(), Problem>;

impl Common {
    fn report(&self, result: &Value, show: Show) -> Result<(), Problem> {
        shown::items(&result["warnings"]).for_each(|warning| note(&format!("warning: {}", shown::text(warning))));
        if self.json { print_json(result) } else { show(result) }
    }
}

/// Beside the result, which a program may be reading.
fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", printable(text));
}

fn ask(object: &Object, op: &str, fields: Value, show: Show) -> Result<(), Problem> {
    let result = Control::open(&object.common.state)?.operate(object.request(op, fields))?;
    object.common.report(&result, show)
}

fn list(List { class, search, awake, paging, common }: List) -> Result<(), Problem> {
    let control = Control::open(&common.state)?;
    if class.is_some() {
        let request =
            json!({ "op": "list", "class": class, "worker": common.worker, "search": search, "awake": awake });
        return common.report(&read_pages(&control, request, "objects", paging)?, shown::objects);
    }
    let mut result = control.operate(json!({ "op": "classes" }))?;
    if let (Some(classes), Some(worker)) = (result["classes"].as_array_mut(), &common.worker) {
        classes.retain(|class| class["worker"] == *worker);
    }
    common.report(&result, shown::classes)
}

/// Returns the last page, with the entries of them all under `field`.
fn read_pages(control: &Control, mut request: Value, field: &str, paging: Paging) -> Result<Value, Problem> {
    let (limit, mut entries) = (if paging.all { u64::MAX } else { paging.limit }, Vec::new());
    request["cursor"] = paging.cursor.into();
    loop {
        request["limit"] = (limit - entries.len() as u64).min(PAGE_ENTRIES).into();
        let mut page = control.operate(request.clone())?;
        page[field].as_array_mut().into_iter().for_each(|more| entries.append(more));
        if page["cursor"].is_null() || entries.len() as u64 >= limit {
            page[field] = entries.into();
            return Ok(page);
        }
        request["cursor"] = page["cursor"].take();
    }
}

fn show(part: &Part) -> Result<(), Problem> {
    let control = Control::open(&part.object.common.state)?;
    let mut object = control.operate(part.request("show", json!({})))?;
    // Its tables cannot be read until that ends, and this may be just what the operator wants to know.
    if !shown::items(&object["awake"]).any(|why| why["reason"] == "criticalSection") {
        let mut stored = control.operate(part.request("tables", json!({})))?;
        (object["tables"], object["keys"]) = (stored["tables"].take(), stored["keys"].take());
    }
    part.object.common.report(&object, shown::object)
}

fn download(part: &Part, path: &Path) -> Result<(), Problem> {
    let control = Control::open(&part.object.common.state)?;
    let unwritable = |cause: io::Error| Problem::new(format!("Cannot write {}: {cause}", path.display()));
    if path.exists() {
        return Err(unwritable(io::ErrorKind::AlreadyExists.into()));
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(unwritable)?;
    let size_bytes =
        io::copy(&mut control.download(part.request("download", json!({})))?, &mut file).map_err(unwritable)?;
    file.as_file().sync_all().map_err(unwritable)?;
    file.persist_noclobber(path).map_err(|failure| unwritable(failure.error))?;
    if part.object.common.json {
        return print_json(&json!({ "sizeBytes": size_bytes }));
    }
    print(&format!("Saved {} to {}.", shown::size(&size_bytes.into()), path.display()))
}

/// It holds no state open meanwhile, so a server can start while the question waits.
fn confirm(object: &Object, is_confirmed: bool, action: &str) -> Result<(), Problem> {
    if is_confirmed {
        return Ok(());
    }
    let name = object.words.join(" ");
    if !io::stdin().is_terminal() {
        return Err(Problem::new(format!(
            "{action} {}? There is no terminal to ask on, so add --yes.",
            printable(&name)
        )));
    }
    note(&format!("{action} {name}? (y/N)"));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        Ok(())
    } else {
        Err(Problem::new("Nothing was changed."))
    }
}
