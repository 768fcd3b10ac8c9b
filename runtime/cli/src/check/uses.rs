//! Turns what the scan saw into findings: one for each rule in the user's code, and a note for what only packages have.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use wrangler_compat::Manifest;

use super::finding::{Finding, Findings, Origin, Place, Severity};
use super::subject::Subject;

/// Node's conventions, which code reads whether or not they are set.
const USUAL_VARIABLES: [&str; 5] = ["NODE_ENV", "NODE_DEBUG", "DEBUG", "CI", "NO_COLOR"];

/// Of those that the wrapper in migration-worker/ reads, which are set only on Cloudflare.
const MIGRATION_PREFIX: &str = "SOLID_WORKERD_";

/// See js-api/src/check/rules.ts.
#[derive(Deserialize)]
pub struct Rule {
    severity: Severity,
    certain: bool,
    message: String,
    remedy: String,
}

#[derive(Deserialize)]
pub struct Use {
    code: String,
    found: String,
    line: u32,
    column: u32,
    region: Option<String>,
}

pub struct PlacedUse {
    code: String,
    place: Place,
    is_in_main: bool,
}

impl Use {
    pub fn placed(self, subject: &Subject, module: &str, is_in_main: bool) -> PlacedUse {
        let place = subject.place_in_module(module, (self.line, self.column), self.region.as_deref());
        PlacedUse { code: self.code, place: Place { found: Some(self.found), ..place }, is_in_main }
    }
}

/// Returns the places of the functions that may be handlers.
pub fn report(
    uses: Vec<PlacedUse>,
    rules: &HashMap<String, Rule>,
    manifest: &Manifest,
    subject: &Subject,
    findings: &mut Findings,
) -> Vec<Place> {
    let cannot_link = uses.iter().any(|it| it.code == "missing-module" && it.is_in_main);
    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    uses.into_iter().for_each(|it| by_code.entry(it.code).or_default().push(it.place));
    let [reads, writes] = ["env", "env-write"].map(|code| by_code.remove(code).unwrap_or_default());
    report_env(&reads, &writes, manifest, subject, findings);
    let handlers = by_code.remove("handler").unwrap_or_default();

    for (code, places) in by_code {
        let Rule { severity, certain, message, remedy } = &rules[&code];
        let finding = |severity, certain| Finding { certain, ..Finding::new(severity, &code, message, remedy) };
        if code == "missing-module" {
            findings.add(subject, finding(if cannot_link { Severity::Blocker } else { *severity }, true).at(places));
            continue;
        }
        // A package offers much that its users never call.
        let (theirs, own): (Vec<_>, _) = places.into_iter().partition(|place| place.origin == Origin::Dependency);
        if !own.is_empty() {
            findings.add(subject, finding(*severity, *certain).at(own));
        }
        if !theirs.is_empty() {
            findings.add(subject, finding(Severity::Note, false).at(theirs));
        }
    }
    handlers
}

fn report_env(reads: &[Place], writes: &[Place], manifest: &Manifest, subject: &Subject, findings: &mut Findings) {
    let as_read =
        |place: &Place| Place { found: place.found.as_ref().map(|name| format!("env.{name}")), ..place.clone() };
    for finding in findings.0.iter_mut().filter(|it| it.binding.is_some() && it.worker.as_ref() == Some(&subject.name))
    {
        let uses: Vec<_> = reads.iter().filter(|place| place.found == finding.binding).map(as_read).collect();
        if uses.iter().any(|place| place.origin != Origin::Dependency) {
            finding.severity = Severity::Blocker;
        }
        finding.places.extend(uses);
    }

    let declared = manifest.bindings.iter().map(|binding| &binding.name).chain(&manifest.required_secrets);
    let declared = declared.chain(writes.iter().flat_map(|place| &place.found));
    let known: HashSet<_> = declared.map(String::as_str).chain(USUAL_VARIABLES).collect();
    let is_unset = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_uppercase())
            && !name.contains(char::is_lowercase)
            && !name.starts_with(MIGRATION_PREFIX)
            && !known.contains(name)
    };
    let unset =
        reads.iter().filter(|place| place.origin == Origin::Own && place.found.as_deref().is_some_and(is_unset));
    let places: Vec<_> = unset.map(as_read).collect();
    if !places.is_empty() {
        let message = "The code reads names that no binding, variable or secret supplies";
        let remedy = "If they are secrets on Cloudflare, give them with --env-file and list them in \"secrets.required\". Optional ones need nothing.";
        findings.add(subject, Finding::new(Severity::Missing, "unset-variable", message, remedy).sign().at(places));
    }
}
