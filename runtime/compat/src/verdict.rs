//! Judges an area's answers. A listed difference must differ, so the lists never claim less than the product does.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::Observed;
use crate::client::Answer;
use crate::json::{self, Difference};
use crate::suite::Area;

const MAX_SHOWN_DIFFERENCES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    Failed,
    Known,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub known: usize,
    pub total: usize,
}

impl FromIterator<Outcome> for Counts {
    fn from_iter<I: IntoIterator<Item = Outcome>>(outcomes: I) -> Self {
        let mut counts = Self::default();
        for outcome in outcomes {
            counts.total += 1;
            match outcome {
                Outcome::Passed => counts.passed += 1,
                Outcome::Failed => counts.failed += 1,
                Outcome::Known => counts.known += 1,
            }
        }
        counts
    }
}

/// A place where the two runtimes answer differently.
#[derive(Serialize)]
pub struct Disagreement {
    pub at: String,
    pub here: String,
    pub other: String,
}

#[derive(Serialize)]
pub struct ProbeReport {
    pub name: String,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    /// Why it is listed as a known difference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disagreements: Vec<Disagreement>,
}

impl ProbeReport {
    fn new(name: &str, problems: Vec<String>) -> Self {
        let outcome = if problems.is_empty() { Outcome::Passed } else { Outcome::Failed };
        Self { name: name.into(), outcome, problems, reason: None, disagreements: Vec::new() }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AreaReport {
    pub name: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// How many of the expected answers the other runtime gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_passed: Option<usize>,
    /// What went wrong with the area as a whole, which fails the run.
    pub problems: Vec<String>,
    pub probes: Vec<ProbeReport>,
}

impl AreaReport {
    fn new(name: &str, probes: Vec<ProbeReport>, mut problems: Vec<String>) -> Self {
        if probes.is_empty() && problems.is_empty() {
            problems.push("it lists no probes".into());
        }
        let mut counts = Counts::from_iter(probes.iter().map(|probe| probe.outcome));
        if !problems.is_empty() {
            counts.failed = counts.failed.max(1);
        }
        Self { name: name.into(), counts, other_passed: None, problems, probes }
    }
}

/// Saves every answer that is fit to be expected, and fails the rest.
pub(crate) fn record(area: &Area, observed: Observed) -> io::Result<AreaReport> {
    let answers = match observed {
        Ok(answers) => answers,
        Err(problems) => return Ok(AreaReport::new(&area.name, Vec::new(), problems)),
    };
    let (mut recorded, mut probes) = (Map::new(), Vec::new());
    for (name, answer) in answers {
        let refusal = match answer {
            Err(problem) => Some(problem),
            Ok(value) if value.to_string().to_lowercase().contains("internal error") => {
                Some(format!("will not record an internal error: {}", json::render(Some(&value))))
            }
            Ok(value) => {
                recorded.insert(name.clone(), value);
                None
            }
        };
        probes.push(ProbeReport::new(&name, refusal.into_iter().collect()));
    }
    area.save_expected(recorded)?;
    Ok(AreaReport::new(&area.name, probes, Vec::new()))
}

pub(crate) struct Evidence {
    /// Where nothing is recorded, the other runtime's answers are expected.
    pub expected: Option<Map<String, Value>>,
    pub known: BTreeMap<String, String>,
    pub here: Observed,
    pub other: Option<Observed>,
}

impl Evidence {
    pub fn judge(self, area: &str, is_strict: bool) -> AreaReport {
        let Self { expected, known, here, other } = self;
        let expected = expected.unwrap_or_else(|| {
            let answers = other.iter().flatten().flatten();
            answers.filter_map(|(name, answer)| Some((name.clone(), answer.clone().ok()?))).collect()
        });
        let listed = here.iter().flatten().map(|(name, _)| name);
        let mut seen = BTreeSet::new();
        let names: Vec<_> =
            listed.chain(expected.keys()).chain(known.keys()).filter(|name| seen.insert(*name)).collect();
        let (ours, theirs) = (Answers::of(&here), other.as_ref().map(Answers::of));

        let judge_probe = |name: &&String| {
            let (answer, reason) = (ours.get(name), known.get(*name));
            let problem = |text: &str| ProbeReport::new(name, vec![text.into()]);
            let mut report = match (expected.get(*name).map(|expected| mismatches(expected, answer)), reason) {
                (None, _) if ours.listed.contains_key(name.as_str()) => problem("no expected value: record one"),
                (None, _) => problem("is listed as a known difference, but is no probe"),
                (Some(lines), Some(_)) if lines.is_empty() => {
                    problem("passes now: remove it from the known differences")
                }
                (Some(lines), Some(_)) if !is_strict => {
                    ProbeReport { outcome: Outcome::Known, ..ProbeReport::new(name, lines) }
                }
                (Some(lines), _) => ProbeReport::new(name, lines),
            };
            report.reason = reason.cloned();
            if let (Ok(_), Some(Ok(_)), Some(theirs)) = (&here, &other, &theirs) {
                report.disagreements = disagreements(answer, theirs.get(name));
            }
            report
        };
        let probes: Vec<_> = names.iter().map(judge_probe).collect();

        // A server may be known not to start, by listing all its probes.
        let is_excused = !probes.is_empty() && probes.iter().all(|probe| probe.outcome == Outcome::Known);
        let mut problems = here.as_ref().err().filter(|_| !is_excused).cloned().unwrap_or_default();
        if let Some(Err(lines)) = &other {
            problems.extend(lines.iter().map(|line| format!("the other runtime: {line}")));
        }
        let other_passed = theirs.map(|theirs| {
            expected.iter().filter(|(name, value)| mismatches(value, theirs.get(name)).is_empty()).count()
        });
        AreaReport { other_passed, ..AreaReport::new(area, probes, problems) }
    }
}

struct Answers<'a> {
    listed: HashMap<&'a str, &'a Answer>,
    missing: Answer,
}

impl<'a> Answers<'a> {
    fn of(observed: &'a Observed) -> Self {
        let missing = if observed.is_ok() { "not listed by the server" } else { "the server did not start" };
        let listed = observed.iter().flatten().map(|(name, answer)| (name.as_str(), answer)).collect();
        Self { listed, missing: Err(missing.into()) }
    }

    fn get(&self, name: &str) -> &Answer {
        self.listed.get(name).copied().unwrap_or(&self.missing)
    }
}

fn mismatches(expected: &Value, answer: &Answer) -> Vec<String> {
    let found = match answer {
        Ok(value) => json::differences(expected, value),
        Err(problem) => return vec![problem.clone()],
    };
    let line = |Difference { at, left, right }: &Difference| format!("{at}: expected {left}, got {right}");
    let rest = found.len().saturating_sub(MAX_SHOWN_DIFFERENCES);
    found.iter().take(MAX_SHOWN_DIFFERENCES).map(line).chain((rest > 0).then(|| format!("and {rest} more"))).collect()
}

fn disagreements(here: &Answer, other: &Answer) -> Vec<Disagreement> {
    if let (Ok(here), Ok(other)) = (here, other) {
        let found = json::differences(here, other).into_iter();
        return found.map(|Difference { at, left, right }| Disagreement { at, here: left, other: right }).collect();
    }
    let show = |answer: &Answer| answer.as_ref().map_or_else(String::clone, |value| json::render(Some(value)));
    Vec::from_iter((here != other).then(|| Disagreement { at: "$".into(), here: show(here), other: show(other) }))
}
