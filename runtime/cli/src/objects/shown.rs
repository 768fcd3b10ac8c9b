//! The results of `objects`, for people.

use chrono::{DateTime, SecondsFormat};
use serde_json::Value;

use super::note;
use crate::output::Problem;
use crate::table::{print, print_rows, print_table, printable, shortened};

const MAX_NAME_CHARS: usize = 64;
const MAX_CELL_CHARS: usize = 200;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn size(bytes: &Value) -> String {
    let bytes = bytes.as_f64().unwrap_or(0.0);
    let unit = [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)].into_iter().find(|(_, scale)| bytes >= *scale);
    unit.map_or_else(|| format!("{bytes} B"), |(unit, scale)| format!("{:.1} {unit}", bytes / scale))
}

fn time(time_ms: &Value) -> String {
    let time = time_ms.as_i64().and_then(DateTime::from_timestamp_millis);
    time.map_or_else(|| text(time_ms), |time| time.to_rfc3339_opts(SecondsFormat::Millis, true))
}

fn joined<'a>(parts: impl Iterator<Item = &'a Value>, gap: &str) -> String {
    Vec::from_iter(parts.map(text)).join(gap)
}

fn state(object: &Value) -> String {
    let paused = object["paused"]["reason"].as_str().map(|reason| format!("paused ({reason}), "));
    paused.unwrap_or_default()
        + &match &object["awake"] {
            Value::Null if object["crashLoop"] == true => "in a crash loop".into(),
            Value::Null => "asleep".into(),
            reasons => format!("awake: {}", joined(items(reasons).map(|why| &why["text"]), "; ")),
        }
}

/// A table, unless `field` is empty, and how to get the next page.
fn page<const COLUMNS: usize>(
    result: &Value,
    field: &str,
    headings: [&str; COLUMNS],
    row: impl Fn(&Value) -> [String; COLUMNS],
) -> Result<(), Problem> {
    if items(&result[field]).next().is_none() {
        return print(&format!("There are no {field}."));
    }
    print_table(headings, items(&result[field]).map(row))?;
    if !result["cursor"].is_null() {
        note(&format!("There are more. Add --all, or --cursor {}", result["cursor"]));
    }
    Ok(())
}

pub fn classes(result: &Value) -> Result<(), Problem> {
    page(result, "classes", ["CLASS", "WORKER", "OBJECTS", "SIZE", "AWAKE", "SOCKETS"], |it| {
        let [class, worker, objects, awake, sockets] =
            ["class", "worker", "objects", "awake", "sockets"].map(|field| text(&it[field]));
        [class, worker, objects, size(&it["sizeBytes"]), awake, sockets]
    })
}

pub fn objects(result: &Value) -> Result<(), Problem> {
    page(result, "objects", ["NAME", "ID", "SIZE", "NODE", "ALARM", "SOCKETS", "STATE"], |it| {
        let [name, id, node, sockets] = ["name", "id", "node", "sockets"].map(|field| text(&it[field]));
        [shortened(&name, MAX_NAME_CHARS), id, size(&it["sizeBytes"]), node, time(&it["alarm"]), sockets, state(it)]
    })
}

pub fn object(it: &Value) -> Result<(), Problem> {
    let facts = [
        ("Class", format!("{} of {}", text(&it["class"]), text(&it["worker"]))),
        ("Name", text(&it["name"])),
        ("Id", text(&it["id"])),
        ("State", state(it)),
        ("Node", text(&it["node"])),
        ("Size", size(&it["sizeBytes"])),
        ("Alarm", time(&it["alarm"])),
        ("Sockets", text(&it["sockets"])),
        ("Keys", text(&it["keys"])),
    ];
    print(&facts.map(|(label, fact)| format!("{label:9}{}", printable(&fact))).join("\n"))?;
    if items(&it["tables"]).next().is_some() {
        print("")?;
        let columns = |table: &Value| joined(items(&table["columns"]).map(|column| &column["name"]), ", ");
        let row = |table: &Value| [text(&table["name"]), text(&table["rows"]), columns(table)];
        print_table(["TABLE", "ROWS", "COLUMNS"], items(&it["tables"]).map(row))?;
    }
    if items(&it["facets"]).next().is_some() {
        print("")?;
        let row =
            |it: &Value| [text(&it["facet"]), joined(items(&it["path"]), " / "), size(&it["sizeBytes"]), state(it)];
        print_table(["FACET", "NAME", "SIZE", "STATE"], items(&it["facets"]).map(row))?;
    }
    Ok(())
}

fn cell(cell: &Value) -> String {
    let whole = match cell.as_object().and_then(|fields| fields.iter().next()) {
        Some((kind, digits)) if kind == "blob" || kind == "text" => format!("x'{}'", text(digits)),
        Some((_, number)) => text(number),
        None if cell.is_null() => "NULL".into(),
        None => text(cell),
    };
    shortened(&whole, MAX_CELL_CHARS)
}

pub fn query(result: &Value) -> Result<(), Problem> {
    let columns = Vec::from_iter(items(&result["columns"]).map(text));
    let has_columns = !columns.is_empty();
    if has_columns {
        print_rows(columns, items(&result["rows"]).map(|row| items(row).map(cell).collect()))?;
    }
    if result["truncated"] == true {
        note("There are more rows. Narrow the query, or raise --limit.");
    }
    match result["changed"] == true {
        true => print(&format!("The change is stored.{}", instance(result))),
        false if has_columns => Ok(()),
        false => print("Nothing changed."),
    }
}

fn instance(result: &Value) -> &'static str {
    match result["instance"].as_str() {
        Some("evicted") => " The object left memory, and starts afresh with its next event.",
        Some("reset") => " The running object was reset: calls under way failed, and its sockets closed.",
        _ => "",
    }
}

pub fn values(result: &Value) -> Result<(), Problem> {
    page(result, "values", ["KEY", "SIZE", "VALUE"], |it| {
        let value =
            it.get("error").map_or_else(|| text(&it["text"]), |error| format!("(cannot be decoded: {})", text(error)));
        [shortened(&text(&it["key"]), MAX_NAME_CHARS), size(&it["sizeBytes"]), shortened(&value, MAX_CELL_CHARS)]
    })
}

pub fn alarm(result: &Value) -> Result<(), Problem> {
    let when = if result["runsNow"] == true { "now" } else { "as soon as a server has the object" };
    print(&format!("The alarm that was set for {} runs {when}.", time(&result["was"])))
}

pub fn eviction(result: &Value) -> Result<(), Problem> {
    print(
        Some(instance(result).trim_start()).filter(|fate| !fate.is_empty()).unwrap_or("The object was not in memory."),
    )
}

pub fn deletion(result: &Value) -> Result<(), Problem> {
    print(&format!("Deleted.{}", aftermath(result)))
}

pub fn history(result: &Value) -> Result<(), Problem> {
    page(result, "points", ["TIME", "BOOKMARK"], |it| [time(&it["timeMs"]), text(&it["bookmark"])])
}

pub fn restoration(result: &Value) -> Result<(), Problem> {
    let state = match &result["timeMs"] {
        time_ms if time_ms == 0 => "before its first write".into(),
        time_ms => format!("its state of {}", time(time_ms)),
    };
    print(&format!("Restored to {state}.{}", aftermath(result)))
}

fn aftermath(result: &Value) -> String {
    let instance = instance(result);
    match result["undo"].as_str() {
        Some(undo) => format!("{instance}\nTo undo that, restore it with --bookmark {undo}"),
        None => format!("{instance}\nThat cannot be undone: history is off, or has no room for the state before."),
    }
}
