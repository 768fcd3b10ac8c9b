//! What came of running test modules, and how it is shown.

use std::fmt::{self, Write as _};
use std::path::Path;
use std::time::Duration;

use crate::output::{BOLD, DIM, GREEN, RED};

#[derive(Clone, Default)]
pub struct FileResult {
    /// From the folder that the command runs in.
    pub name: String,
    /// Why it could not be built or loaded.
    pub failure: Option<Failure>,
    /// Logged while it loaded.
    pub output: String,
    pub tests: Vec<TestResult>,
    pub skipped: Vec<String>,
    pub fingerprint: u64,
}

#[derive(Clone)]
pub struct TestResult {
    pub name: String,
    pub time: Duration,
    pub failure: Option<Failure>,
    pub output: String,
}

#[derive(Clone)]
pub struct Failure {
    pub text: String,
    /// The line of source where it happened, and a mark under the column.
    excerpt: Option<String>,
}

impl Failure {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), excerpt: None }
    }

    /// The paths in `trace` start from `root`.
    pub fn new(trace: &str, root: &Path) -> Self {
        let excerpt = |frame: &str| {
            let frame = frame.trim_start().strip_prefix("at ")?;
            let place = frame.strip_suffix(')').and_then(|it| it.split_once(" (")).map_or(frame, |(_, place)| place);
            let (path, (line, column), _) = wrangler_compat::split_at_position(place.trim_start_matches("async "))?;
            let source =
                wrangler_compat::read_text(&root.join(path)).ok().filter(|_| !path.contains("node_modules/"))?;
            let text = source.lines().nth(line.checked_sub(1)? as usize)?;
            let blank = |character| if character == '\t' { '\t' } else { ' ' };
            let indent: String = text.chars().take(column.saturating_sub(1) as usize).map(blank).collect();
            Some(format!("\n{line:>5} | {text}\n      | {indent}^\n\n"))
        };
        Self { text: trace.to_owned(), excerpt: trace.lines().find_map(excerpt) }
    }
}

impl FileResult {
    pub fn failures(&self) -> usize {
        self.tests.iter().filter(|test| test.failure.is_some()).count()
    }
}

fn indented(formatter: &mut fmt::Formatter, text: &str) -> fmt::Result {
    text.lines().try_for_each(|line| writeln!(formatter, "{}", format!("    {line}").trim_end()))
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        indented(formatter, &self.text)?;
        self.excerpt.iter().try_for_each(|excerpt| indented(formatter, excerpt))
    }
}

impl fmt::Display for FileResult {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{BOLD}{}{BOLD:#}", self.name)?;
        indented(formatter, &self.output)?;
        for TestResult { name, time, failure, output } in &self.tests {
            let (colour, word) = if failure.is_some() { (RED, "FAIL") } else { (GREEN, "PASS") };
            writeln!(formatter, "  {colour}{word}{colour:#} {name} {DIM}({}ms){DIM:#}", time.as_millis())?;
            indented(formatter, output)?;
            failure.iter().try_for_each(|failure| write!(formatter, "{failure}"))?;
        }
        self.failure.iter().try_for_each(|failure| write!(formatter, "  {RED}FAIL{RED:#}\n{failure}"))
    }
}

/// Each failure by name, and then the counts.
pub fn summary(files: &[FileResult], time: Duration) -> String {
    let mut text = String::new();
    for file in files {
        let tests = file.tests.iter().filter(|test| test.failure.is_some()).map(|test| format!(" > {}", test.name));
        for place in tests.chain(file.failure.as_ref().map(|_| String::new())) {
            _ = writeln!(text, "{RED}Failed:{RED:#} {}{place}", file.name);
        }
    }
    let count = |of: fn(&FileResult) -> usize| files.iter().map(of).sum::<usize>();
    let failed = count(FileResult::failures);
    _ = write!(text, "{BOLD}{} passed, {failed} failed", count(|file| file.tests.len()) - failed);
    let others = [(count(|it| it.skipped.len()), "skipped"), (count(|it| it.failure.iter().count()), "not loaded")];
    for (number, what) in others.into_iter().filter(|(number, _)| *number > 0) {
        _ = write!(text, ", {number} {what}");
    }
    text + &format!("{BOLD:#} {DIM}({}ms){DIM:#}", time.as_millis())
}
