//! What an import did, for each class and store, as a table or as JSON.

use std::collections::BTreeMap;
use std::fmt::Display;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::project::TargetArguments;
use super::target::Class;
use crate::output::Problem;
use crate::table::{print, print_json, print_table, printable};
use crate::wrangler_state::StoreKind;

/// Of each kind. The counts go on.
const MAX_LINES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    New,
    Replaced,
    Unchanged,
    Removed,
    /// What is here differs, and only `--force` replaces it.
    Kept,
    Failed,
}

/// One row of the report.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Section {
    kind: &'static str,
    name: String,
}

impl Section {
    pub fn class(class: &Class) -> Self {
        Self { kind: "Class", name: format!("{}/{}", class.worker, class.name) }
    }

    pub fn store(kind: StoreKind, id: &str) -> Self {
        Self { kind: kind.label(), name: id.to_owned() }
    }
}

/// What was checked of the items that are now as the source has them.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Amounts {
    pub bytes: u64,
    pub rows: u64,
    pub values: u64,
    pub alarms: u64,
}

impl Amounts {
    pub fn add(&mut self, more: Self) {
        self.bytes += more.bytes;
        self.rows += more.rows;
        self.values += more.values;
        self.alarms += more.alarms;
    }
}

#[derive(Default, Serialize)]
struct Counts {
    new: u64,
    replaced: u64,
    unchanged: u64,
    removed: u64,
    kept: u64,
    failed: u64,
    #[serde(flatten)]
    amounts: Amounts,
}

#[derive(Default)]
struct Lines {
    first: Vec<String>,
    count: usize,
}

impl Lines {
    fn push(&mut self, line: impl Display) {
        self.count += 1;
        if self.first.len() < MAX_LINES {
            self.first.push(line.to_string());
        }
    }

    fn print(&self, heading: &str) -> Result<(), Problem> {
        let more = (self.count > MAX_LINES).then(|| format!("and {} more", self.count - MAX_LINES));
        let lines: String = self.first.iter().chain(&more).map(|line| format!("\n  {}", printable(line))).collect();
        if lines.is_empty() { Ok(()) } else { print(&format!("\n{heading}:{lines}")) }
    }
}

#[derive(Default)]
struct Contents {
    sections: BTreeMap<Section, Counts>,
    failed: Lines,
    kept: Lines,
    left_out: Lines,
    notes: Lines,
}

#[derive(Default)]
pub struct Report(Mutex<Contents>);

impl Report {
    pub fn fail(&self, section: &Section, what: impl Display, cause: impl Display) -> Outcome {
        self.0.lock().failed.push(format_args!("{} {}: {what}: {cause}", section.kind, section.name));
        self.count(section, "", Outcome::Failed, Amounts::default())
    }

    pub fn note(&self, text: impl Display) {
        let (notes, text) = (&mut self.0.lock().notes, text.to_string());
        if !notes.first.contains(&text) {
            notes.push(text);
        }
    }

    /// For what was found and is not imported. It is no failure.
    pub fn leave_out(&self, text: impl Display) {
        self.0.lock().left_out.push(text);
    }

    pub(super) fn count(&self, section: &Section, what: impl Display, outcome: Outcome, amounts: Amounts) -> Outcome {
        let Contents { sections, kept, .. } = &mut *self.0.lock();
        let counts = sections.entry(section.clone()).or_default();
        *match outcome {
            Outcome::New => &mut counts.new,
            Outcome::Replaced => &mut counts.replaced,
            Outcome::Unchanged => &mut counts.unchanged,
            Outcome::Removed => &mut counts.removed,
            Outcome::Kept => &mut counts.kept,
            Outcome::Failed => &mut counts.failed,
        } += 1;
        match outcome {
            Outcome::Kept => kept.push(format_args!("{} {}: {what}", section.kind, section.name)),
            _ => counts.amounts.add(amounts),
        }
        outcome
    }

    /// Prints it, and fails unless all that was taken from the source is here.
    pub(super) fn conclude(
        self,
        arguments: &TargetArguments,
        place: &str,
        imported: Result<(), Problem>,
    ) -> Result<(), Problem> {
        let contents = self.0.into_inner();
        let outcome = imported.and_then(|()| match (contents.failed.count, contents.kept.count) {
            (0, 0) => Ok(()),
            (0, kept) => {
                Err(Problem::new(format!("Not imported: {kept} with other data here. --force replaces them.")))
            }
            (failed, _) => Err(Problem::new(format!("Not imported: {failed} with a fault, as listed above."))),
        });
        if arguments.json {
            print_json(&contents.as_json(arguments.dry_run, place, outcome.as_ref().err()))?;
        } else if outcome.is_ok() || !contents.sections.is_empty() {
            contents.print(arguments.dry_run, place)?;
        }
        outcome
    }
}

impl Contents {
    fn as_json(&self, is_dry_run: bool, place: &str, problem: Option<&Problem>) -> serde_json::Value {
        #[derive(Serialize)]
        struct Row<'a> {
            #[serde(flatten)]
            section: &'a Section,
            #[serde(flatten)]
            counts: &'a Counts,
        }
        json!({
            "ok": problem.is_none(),
            "error": problem.map(Problem::plain_text),
            "dryRun": is_dry_run,
            "into": place,
            "sections": Vec::from_iter(self.sections.iter().map(|(section, counts)| Row { section, counts })),
            "failed": self.failed.first,
            "kept": self.kept.first,
            "leftOut": self.left_out.first,
            "notes": self.notes.first,
        })
    }

    fn print(&self, is_dry_run: bool, place: &str) -> Result<(), Problem> {
        let (mut total, place) = (Amounts::default(), printable(place));
        self.sections.values().for_each(|counts| total.add(counts.amounts));
        let row = |(Section { kind, name }, counts): (&Section, &Counts)| {
            let Counts { new, replaced, unchanged, removed, kept, failed, amounts } = counts;
            let size = format!("{:.1}", amounts.bytes as f64 / 1e6);
            let cells: [&dyn Display; _] = [kind, name, new, replaced, unchanged, removed, kept, failed, &size];
            cells.map(ToString::to_string)
        };
        if self.sections.is_empty() {
            print("There was nothing to import.")?;
        } else {
            let headings = ["Kind", "Name", "New", "Replaced", "Unchanged", "Removed", "Kept", "Failed", "MB"];
            print_table(headings, self.sections.iter().map(row))?;
            let Amounts { rows, values, alarms, .. } = total;
            print(&format!("\nVerified: integrity, {rows} rows and {values} stored values."))?;
            if alarms > 0 {
                print(&format!("Alarms: {alarms}. None fires until a server runs on this state."))?;
            }
            print(&if is_dry_run {
                format!("A dry run: nothing was stored in {place}")
            } else {
                format!("Stored in {place}")
            })?;
        }
        self.left_out.print("Found and not imported")?;
        self.notes.print("Notes")?;
        self.kept.print("Kept as they are here, because they differ and this import did not write them last")?;
        self.failed.print("Failed")
    }
}
