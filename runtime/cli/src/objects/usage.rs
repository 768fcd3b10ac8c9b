//! The result of `objects usage`, for people.

use serde_json::Value;

use super::shown::{items, text};
use crate::output::Problem;
use crate::table::{print, print_table, printable, shortened};

const LISTED_OBJECTS: usize = 20;
const MAX_NAME_CHARS: usize = 64;

pub fn overview(result: &Value) -> Result<(), Problem> {
    let classes = || items(&result["classes"]).filter(|class| class["builtin"] == false);
    if classes().next().is_none() {
        return print("No object has run since the server started.");
    }
    let class_of = |it: &Value| {
        classes()
            .find(|class| class["namespace"] == it["namespace"])
            .map(|class| text(&class["class"]))
            .unwrap_or_default()
    };
    let name_of =
        |it: &Value| shortened(&text(if it["name"].is_null() { &it["id"] } else { &it["name"] }), MAX_NAME_CHARS);
    let row = |it: &Value, object: String| {
        let count = |field: &str| it["counts"][field].as_u64().unwrap_or(0);
        let (calls, alarms) = (count("calls") + count("socketMessages"), count("alarms") + count("wakes"));
        let [calls, alarms, cpu_ms, read, written, errors] =
            [calls, alarms, count("cpuUs") / 1_000, count("rowsRead"), count("rowsWritten"), count("errors")]
                .map(|count| count.to_string());
        [class_of(it), object, calls, alarms, cpu_ms, read, written, errors]
    };
    let busiest = items(&result["busiest"]).take(LISTED_OBJECTS).map(|it| row(it, name_of(it)));
    print_table(
        ["CLASS", "OBJECT", "CALLS", "ALARMS", "CPU MS", "ROWS READ", "ROWS WRITTEN", "ERRORS"],
        classes().map(|it| row(it, "(all)".into())).chain(busiest),
    )?;
    if items(&result["paused"]).next().is_some() {
        print(&format!("\nPaused: {}", result["pausedCount"]))?;
        let row = |it: &Value| [class_of(it), name_of(it), text(&it["reason"])];
        print_table(["CLASS", "OBJECT", "BECAUSE"], items(&result["paused"]).map(row))?;
    }
    items(&result["reports"]).try_for_each(|report| print(&format!("\n{}", printable(&text(&report["message"])))))
}
