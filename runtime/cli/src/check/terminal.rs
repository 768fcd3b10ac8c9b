//! The report for a person. Every piece of a project's text goes through [`text`], so none can drive the terminal.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anstyle::{AnsiColor, Style};

use super::finding::{Finding, Origin, Place, Severity};
use super::report::{Report, Summary};
use crate::output::{BOLD, DIM};
use crate::table::{printable, shortened};

const MAX_TEXT_CHARS: usize = 600;
const MAX_FINDINGS: usize = 50;
const MAX_PLACES: usize = 30;
/// Of places that have the same thing.
const MAX_REPEATS: usize = 3;
const SECTIONS: [(Severity, &str, Style); 4] = [
    (Severity::Blocker, "Blockers", AnsiColor::Red.on_default().bold()),
    (Severity::Missing, "Missing here", AnsiColor::Yellow.on_default().bold()),
    (Severity::Differs, "Differs from Cloudflare", AnsiColor::Yellow.on_default().bold()),
    (Severity::Note, "Notes", BOLD),
];

fn text(raw: &str) -> String {
    printable(&shortened(raw, MAX_TEXT_CHARS))
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    text(&Vec::from_iter(names.into_iter().map(String::as_str)).join(", "))
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

pub fn render(report: &Report) -> String {
    let mut blocks: Vec<_> = report.workers.iter().map(summary).collect();
    let is_theirs = |it: &&Finding| {
        it.severity == Severity::Note && !it.certain && it.places.iter().all(|place| place.package.is_some())
    };
    let (theirs, own): (Vec<_>, Vec<_>) = report.findings.iter().partition(is_theirs);
    for (severity, title, style) in SECTIONS {
        let all: Vec<_> = own.iter().filter(|it| it.severity == severity).collect();
        let mut shown: Vec<_> = all.iter().take(MAX_FINDINGS).map(|it| finding(it, report.workers.len() > 1)).collect();
        shown.extend(left_out(all.len() - shown.len(), "  ", ""));
        if !shown.is_empty() {
            blocks.push(format!("{style}{title}{style:#}\n{}", shown.join("\n")));
        }
    }
    blocks.extend(packages(&theirs));
    if own.iter().flat_map(|it| &it.places).any(|place| place.origin == Origin::Built || place.source.is_some()) {
        blocks.push(format!(
            "{DIM}Some places are in built code. For the lines of its sources, build with source maps (Vite: build.sourcemap).{DIM:#}"
        ));
    }
    if !report.data.is_empty() {
        let rows =
            report.data.iter().map(|it| format!("\n  {}: {}\n    {DIM}{}{DIM:#}", it.title, listed(&it.names), it.how));
        blocks.push(format!("{BOLD}Moving the data{BOLD:#} (docs/migrating.md){}", rows.collect::<String>()));
    }
    if report.ok {
        blocks.push(match own.iter().filter(|it| it.severity != Severity::Note).count() {
            0 if own.iter().any(|it| it.code == "unread-code") => {
                "No blockers in the code that could be read.".to_owned()
            }
            0 => "No blockers, and no differences found.".to_owned(),
            count => format!("No blockers. {} to look at.", counted(count, "thing", "things")),
        });
    }
    blocks.join("\n\n")
}

fn summary(worker: &Summary) -> String {
    let outcome = if worker.loads { "loads" } else { "does not load" };
    let rows = [
        ("Handlers", listed(&worker.handlers)),
        ("Objects", listed(worker.classes.iter().map(|class| &class.name))),
        ("Bindings", listed(worker.bindings.iter().filter(|it| it.r#type != "unsupported").map(|it| &it.name))),
        ("Crons", listed(&worker.crons)),
        ("Consumes", listed(&worker.queues)),
        ("Workflows", listed(&worker.workflows)),
    ];
    let rows = rows.iter().filter(|(_, names)| !names.is_empty());
    let rows: String = rows.map(|(title, names)| format!("\n  {DIM}{title:10}{DIM:#} {names}")).collect();
    let assets = if worker.assets && worker.loads { ", with static assets" } else { "" };
    format!("{BOLD}{}{BOLD:#} {outcome}{assets}{rows}", text(&worker.name))
}

fn finding(finding: &Finding, names_worker: bool) -> String {
    let worker = finding.worker.as_ref().filter(|_| names_worker).map(|name| format!("{}: ", text(name)));
    let doubt = if finding.certain { String::new() } else { format!(" {DIM}(a sign, matched by name){DIM:#}") };
    let mut lines = vec![format!("  - {}{}{doubt}", worker.unwrap_or_default(), text(&finding.message))];

    // Of several things, each is shown once.
    let mut seen = HashSet::new();
    let (first, again): (Vec<_>, Vec<_>) =
        finding.places.iter().partition(|it| it.found.is_none() || seen.insert(&it.found));
    let repeats = if seen.len() == 1 { MAX_REPEATS - 1 } else { 0 };
    let shown: Vec<_> = first.into_iter().chain(again.into_iter().take(repeats)).take(MAX_PLACES).collect();
    lines.extend(shown.iter().map(|it| place(it)));
    let are_the_same = shown.len() < MAX_PLACES;
    lines.extend(left_out(
        finding.places.len() - shown.len(),
        "      ",
        if are_the_same { " of the same" } else { "" },
    ));
    lines.extend(finding.remedy.lines().map(|line| format!("    {DIM}{}{DIM:#}", text(line))));
    lines.join("\n")
}

fn place(Place { file, line, column, found, package, source, .. }: &Place) -> String {
    let found = found.as_ref().map(|found| format!("  {}", text(found))).unwrap_or_default();
    let within = package.as_ref().or(source.as_ref()).map(|name| format!("  (in {})", text(name))).unwrap_or_default();
    format!("      {}:{line}:{column}{found}{within}", text(file))
}

fn left_out(count: usize, indent: &str, kind: &str) -> Option<String> {
    (count > 0).then(|| format!("{indent}{DIM}and {count} more{kind}, which --json lists{DIM:#}"))
}

fn packages(findings: &[&Finding]) -> Option<String> {
    let mut by_package = BTreeMap::<_, BTreeSet<&String>>::new();
    for place in findings.iter().flat_map(|finding| &finding.places) {
        by_package.entry(place.package.as_ref()?).or_default().extend(&place.found);
    }
    let rows: String =
        by_package.into_iter().map(|(name, found)| format!("\n  {}: {}", text(name), listed(found))).collect();
    let title =
        format!("{BOLD}In packages{BOLD:#}, which matters only if you use these parts (--json says how they differ)");
    (!rows.is_empty()).then(|| title + &rows)
}
