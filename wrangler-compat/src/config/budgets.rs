//! `budgets` in `solid-workerd.jsonc`: what each object may use before it is paused.

use super::field::{Field, nearest};
use crate::{Budget, Class, Measure};

const MEASURES: [(&str, Measure); 5] = [
    ("calls", Measure::Calls),
    ("alarms", Measure::Alarms),
    ("cpu_ms", Measure::CpuMs),
    ("rows_read", Measure::RowsRead),
    ("rows_written", Measure::RowsWritten),
];
const UNITS_S: [(char, u32); 4] = [('s', 1), ('m', 60), ('h', 3_600), ('d', 86_400)];
const MAX_PERIOD_S: u32 = 31 * 86_400;
/// The largest that every reader of JSON keeps exact.
const MAX_LIMIT: f64 = 9_007_199_254_740_991.0;

pub fn read(list: &Field, classes: &[Class]) -> Vec<Budget> {
    list.list().iter().filter_map(|field| entry(field, classes)).flatten().collect()
}

/// A slip is an error here, since a budget that is ignored protects nothing.
fn entry(field: &Field, classes: &[Class]) -> Option<Vec<Budget>> {
    let table = field.table()?;
    let measures = MEASURES.map(|(key, _)| key);
    let known = [&["class", "per"][..], &measures].concat();
    for (key, field) in table.entries().filter(|(key, _)| !known.contains(key)) {
        field.error(format!("Unknown key \"{}\"", field.path)).with_help(suggest(key, &known));
    }
    if table.entries().all(|(key, _)| known.contains(&key)) && measures.iter().all(|key| table.get(key).is_none()) {
        field.error(format!("\"{}\" needs at least one of {}", field.path, measures.join(", ")));
    }
    let class = table.get("class").map(|field| class(&field, classes));
    let period = table.require("per").and_then(|field| period(&field));
    let limits = MEASURES.iter().filter_map(|(key, measure)| Some((*measure, limit(&table.get(key)?)?)));
    let limits: Vec<_> = limits.collect();
    let (class, (period, period_s)) = (class.map_or(Some(None), |class| class.map(Some))?, period?);
    let budget = |(measure, limit)| Budget { class: class.clone(), measure, limit, period: period.clone(), period_s };
    Some(limits.into_iter().map(budget).collect())
}

fn suggest(typed: &str, choices: &[&str]) -> String {
    let list = || format!("The choices are: {}.", if choices.is_empty() { "none".into() } else { choices.join(", ") });
    nearest(typed, choices).map_or_else(list, |choice| format!("Did you mean \"{choice}\"?"))
}

fn class(field: &Field, classes: &[Class]) -> Option<String> {
    let (name, known): (_, Vec<_>) = (field.name()?, classes.iter().map(|class| class.name.as_str()).collect());
    if !known.contains(&name) {
        field.error(format!("This Worker has no Durable Object class \"{name}\"")).with_help(suggest(name, &known));
        return None;
    }
    Some(name.to_owned())
}

fn period(field: &Field) -> Option<(String, u32)> {
    let text = field.json()?.as_str().unwrap_or_default().trim().to_owned();
    let seconds =
        |(unit, unit_s): &(char, u32)| text.strip_suffix(*unit)?.trim_end().parse::<u32>().ok()?.checked_mul(*unit_s);
    match UNITS_S.iter().find_map(seconds) {
        Some(seconds @ 1..=MAX_PERIOD_S) => Some((text, seconds)),
        _ => field.expected("a time of up to 31 days, such as \"30s\", \"10m\", \"1h\" or \"7d\""),
    }
}

fn limit(field: &Field) -> Option<u64> {
    match field.json()?.as_f64() {
        Some(number) if number.fract() == 0.0 && (1.0..=MAX_LIMIT).contains(&number) => Some(number as u64),
        _ => field.expected("a whole number of at least 1"),
    }
}
