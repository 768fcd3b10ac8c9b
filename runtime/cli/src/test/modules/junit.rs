//! The JUnit report of test modules, in the shape of Vitest's: a suite for each file.

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;

use super::results::{Failure, FileResult};
use crate::output::Problem;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid"));

/// Good in an attribute and in an element. Colours go, and what XML cannot hold becomes U+FFFD.
fn escaped(text: &str) -> String {
    let mut xml = String::new();
    for character in COLOUR.replace_all(text, "").chars() {
        match character {
            '&' | '<' | '>' | '"' | '\n' | '\r' | '\t' => xml += &format!("&#{};", u32::from(character)),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => xml.push(char::REPLACEMENT_CHARACTER),
            _ => xml.push(character),
        }
    }
    xml
}

fn case(file: &str, name: &str, time: Duration, content: &str) -> String {
    let (file, name, seconds) = (escaped(file), escaped(name), time.as_secs_f64());
    format!("    <testcase classname=\"{file}\" name=\"{name}\" time=\"{seconds:.3}\">{content}</testcase>\n")
}

fn content(failure: Option<&Failure>, output: &str) -> String {
    let failure = failure.map(|Failure { text, .. }| {
        let message = escaped(text.trim_start().lines().next().unwrap_or_default());
        format!("<failure message=\"{message}\">{}</failure>", escaped(text))
    });
    let output = (!output.is_empty()).then(|| format!("<system-out>{}</system-out>", escaped(output)));
    failure.into_iter().chain(output).collect()
}

/// A file that did not load counts as one failed test.
fn counts(files: &[FileResult]) -> String {
    let sum = |of: fn(&FileResult) -> usize| files.iter().map(of).sum::<usize>();
    let (unloaded, skipped) = (sum(|file| file.failure.iter().count()), sum(|file| file.skipped.len()));
    let (tests, failures) = (sum(|file| file.tests.len()) + skipped + unloaded, sum(FileResult::failures) + unloaded);
    let seconds = files.iter().flat_map(|file| &file.tests).map(|test| test.time).sum::<Duration>().as_secs_f64();
    format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\" time=\"{seconds:.3}\"")
}

pub fn write(path: &Path, files: &[FileResult]) -> Result<(), Problem> {
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n", counts(files));
    for file @ FileResult { name, .. } in files {
        xml += &format!("  <testsuite name=\"{}\" {}>\n", escaped(name), counts(std::slice::from_ref(file)));
        for test in &file.tests {
            xml += &case(name, &test.name, test.time, &content(test.failure.as_ref(), &test.output));
        }
        xml.extend(file.skipped.iter().map(|test| case(name, test, Duration::ZERO, "<skipped/>")));
        if file.failure.is_some() {
            xml += &case(name, name, Duration::ZERO, &content(file.failure.as_ref(), &file.output));
        }
        xml += "  </testsuite>\n";
    }
    xml += "</testsuites>\n";
    (path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, xml)))
        .map_err(|cause| Problem::new(format!("Cannot write {}: {cause}", path.display())))
}
