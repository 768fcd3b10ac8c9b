//! What an export says while it runs, and at its end.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::output::Problem;
use crate::table::{print, print_json, print_table, printable};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
const MAX_DAMAGE_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct Report {
    pub bytes: u64,
    contents: Vec<Content>,
    /// How many there are of each thing that a restore brings back and Wrangler does not see.
    not_for_wrangler: BTreeMap<String, u64>,
    damaged: Vec<String>,
    damaged_count: u64,
    #[serde(skip)]
    progress: Progress,
}

#[derive(Serialize)]
pub struct Content {
    pub kind: &'static str,
    pub name: String,
    /// Objects, keys or tables.
    pub count: u64,
    pub alarms: u64,
}

struct Progress {
    shown: Instant,
    copied_bytes: u64,
    written: u64,
}

impl Report {
    pub fn new() -> Self {
        let progress = Progress { shown: Instant::now(), copied_bytes: 0, written: 0 };
        let (contents, not_for_wrangler, damaged) = Default::default();
        Self { bytes: 0, contents, not_for_wrangler, damaged, damaged_count: 0, progress }
    }

    pub fn copied(&mut self, bytes: u64) {
        self.progress.copied_bytes += bytes;
        self.progress.show();
    }

    pub fn wrote_one(&mut self) {
        self.progress.written += 1;
        self.progress.show();
    }

    pub fn add(&mut self, content: Content) {
        self.contents.push(content);
    }

    pub fn kept_from_wrangler(&mut self, what: &str) {
        *self.not_for_wrangler.entry(what.into()).or_default() += 1;
    }

    pub fn found_damage(&mut self, what: String) {
        self.damaged_count += 1;
        if self.damaged.len() < MAX_DAMAGE_SHOWN {
            self.damaged.push(what);
        }
    }

    pub fn print(&self, folder: &Path, as_json: bool) -> Result<(), Problem> {
        if as_json {
            print_json(&serde_json::json!(self))?;
        } else {
            let row = |it: &Content| [it.kind.into(), it.name.clone(), it.count.to_string(), it.alarms.to_string()];
            print_table(["KIND", "NAME", "ITEMS", "ALARMS"], self.contents.iter().map(row))?;
            for (what, count) in &self.not_for_wrangler {
                print(&format!("Kept for a restore, and unseen by Wrangler: {} ({count})", printable(what)))?;
            }
            print(&format!("Exported and checked {:.1} MB in {}", self.bytes as f64 / 1e6, folder.display()))?;
        }
        if self.damaged.is_empty() {
            return Ok(());
        }
        let lines: String = self.damaged.iter().map(|line| format!("\n  {}", printable(line))).collect();
        let count = self.damaged_count;
        Err(Problem::new(format!(
            "{count} of the databases fail SQLite's check. They are exported as they are:{lines}"
        )))
    }
}

impl Progress {
    fn show(&mut self) {
        if self.shown.elapsed() >= PROGRESS_INTERVAL {
            self.shown = Instant::now();
            eprintln!("So far: read {:.1} MB, wrote {} items", self.copied_bytes as f64 / 1e6, self.written);
        }
    }
}
