//! What `compat` prints. All that a probe or a server said is escaped, so it cannot drive the terminal.

use serde::Serialize;
use solid_compat::{AreaReport, Check, Counts, Outcome, SELF_CHECK};

use crate::output::Problem;
use crate::table::{print, print_json, print_table, printable, shortened};

const MAX_CELL_CHARS: usize = 60;
const MAX_ROWS_PER_PROBE: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub ok: bool,
    /// Of the probes alone.
    score: Counts,
    areas: Vec<AreaReport>,
    self_check: Vec<Check>,
}

impl Report {
    pub fn new(areas: Vec<AreaReport>, self_check: Vec<Check>) -> Self {
        let ok = areas.iter().all(|area| area.counts.failed == 0) && self_check.iter().all(|check| check.passed);
        let score = areas.iter().flat_map(|area| &area.probes).map(|probe| probe.outcome).collect();
        Self { ok, score, areas, self_check }
    }

    pub fn print_json(&self) -> Result<(), Problem> {
        print_json(&serde_json::json!(self))
    }

    /// What follows the lines of the areas.
    pub fn print_ending(&self, has_recorded: bool) -> Result<(), Problem> {
        for Check { name, passed, detail } in &self.self_check {
            let (before, after) = if *passed { ("", "ok, ") } else { ("FAIL ", "") };
            print(&printable(&format!("{before}{SELF_CHECK}/{name}: {after}{detail}")))?;
        }
        self.print_disagreements()?;
        print("")?;
        let Counts { passed, known, total, .. } = self.score;
        if total > 0 && !has_recorded {
            print(&format!("Score: {}", share(passed, total)))?;
            if let Some(passed) = self.areas.iter().map(|area| area.other_passed).sum() {
                print(&format!("The other runtime: {}", share(passed, total)))?;
            }
        }
        let checks_passed = self.self_check.iter().filter(|check| check.passed).count();
        let failed =
            self.areas.iter().map(|area| area.counts.failed).sum::<usize>() + self.self_check.len() - checks_passed;
        let skipped = if known > 0 { format!(", {known} skipped") } else { String::new() };
        print(&format!("{} passed, {failed} failed{skipped}", passed + checks_passed))
    }

    fn print_disagreements(&self) -> Result<(), Problem> {
        let mut rows = Vec::new();
        for (area, probe) in self.areas.iter().flat_map(|area| area.probes.iter().map(move |probe| (area, probe))) {
            let label = format!("{}/{}", area.name, probe.name);
            for place in probe.disagreements.iter().take(MAX_ROWS_PER_PROBE) {
                let [at, here, other] = [&place.at, &place.here, &place.other].map(|it| shortened(it, MAX_CELL_CHARS));
                rows.push([label.clone(), at, here, other]);
            }
            if let rest @ 1.. = probe.disagreements.len().saturating_sub(MAX_ROWS_PER_PROBE) {
                rows.push([label, format!("and {rest} more"), String::new(), String::new()]);
            }
        }
        if rows.is_empty() {
            return Ok(());
        }
        print("")?;
        print_table(["PROBE", "AT", "HERE", "OTHER"], rows)
    }
}

/// Rounds down, so that 100% means all.
fn share(passed: usize, total: usize) -> String {
    let tenths = passed * 1000 / total;
    format!("{passed} of {total} ({}.{}%)", tenths / 10, tenths % 10)
}

pub fn print_area(area: &AreaReport, has_recorded: bool) -> Result<(), Problem> {
    let Counts { passed, known, total, .. } = area.counts;
    let mut heading = format!("{}: {passed}/{total} {}", area.name, if has_recorded { "recorded" } else { "ok" });
    if known > 0 {
        heading += &format!(", {known} known to differ");
    }
    if let Some(passed) = area.other_passed {
        heading += &format!("; the other runtime {passed}/{total}");
    }
    let mut lines = vec![heading];
    let indented = |line: &String| format!("      {line}");
    if !area.problems.is_empty() {
        lines.push(format!("  FAIL {}", area.name));
        lines.extend(area.problems.iter().map(indented));
    }
    // A server that did not start has been reported once.
    let is_news =
        |problems: &[String]| area.problems.first().zip(problems.first()).is_none_or(|(a, b)| !a.starts_with(b));
    for probe in area.probes.iter().filter(|probe| is_news(&probe.problems)) {
        let reason = probe.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        match probe.outcome {
            Outcome::Passed => {}
            Outcome::Known => lines.push(format!("  known {}/{}{reason}", area.name, probe.name)),
            Outcome::Failed => {
                lines.push(format!("  FAIL {}/{}{reason}", area.name, probe.name));
                lines.extend(probe.problems.iter().map(indented));
            }
        }
    }
    print(&Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n"))
}
