//! One thing that `check` has to say. The fields are those of `--json`, which docs/check.md promises.

use serde::{Deserialize, Serialize};
use wrangler_compat::{Diagnostic, Diagnostics, Topic};

use super::subject::Subject;

const STAND_IN: &str = "Point it at a Worker of your own in solid-workerd.jsonc (docs/several-workers.md), or remove the binding and its uses.";
/// Where a configuration names its bindings.
pub const BINDING_PATHS: &[&str] = &[".binding", "bindings.name", ".name"];

/// Gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The server would not start, or something that the configuration declares would always fail.
    Blocker,
    Missing,
    Differs,
    Note,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Config,
    Own,
    Dependency,
    /// A build tool's output, with nothing to tell whose code it was.
    Built,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Place {
    pub file: String,
    pub line: u64,
    pub column: u64,
    pub origin: Origin,
    pub package: Option<String>,
    /// In a built file without a source map, the file that its comments say the code came from.
    pub source: Option<String>,
    /// What the code has there.
    pub found: Option<String>,
}

impl Place {
    pub fn in_config((file, line, column): (&str, usize, usize)) -> Self {
        let (line, column) = (line as u64, column as u64);
        Self { file: file.to_owned(), line, column, origin: Origin::Config, package: None, source: None, found: None }
    }
}

#[derive(PartialEq, Serialize)]
pub struct Finding {
    pub code: String,
    pub severity: Severity,
    pub certain: bool,
    pub worker: Option<String>,
    pub message: String,
    pub remedy: String,
    pub places: Vec<Place>,
    /// The binding that throws when it is used, if this is about one.
    #[serde(skip)]
    pub binding: Option<String>,
}

impl Finding {
    pub fn new(severity: Severity, code: &str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        let (code, message, remedy) = (code.to_owned(), message.into(), remedy.into());
        Self { code, severity, certain: true, worker: None, message, remedy, places: Vec::new(), binding: None }
    }

    pub fn at(mut self, places: impl IntoIterator<Item = Place>) -> Self {
        self.places.extend(places);
        self
    }

    /// For one that rests on a name alone.
    pub fn sign(self) -> Self {
        Self { certain: false, ..self }
    }

    pub fn unsupported_binding(name: &str, kind: &str, message: impl Into<String>) -> Self {
        let remedy = match kind {
            "Hyperdrive" => "Give the database's driver a connection string from a secret instead.",
            "Secrets Store secret" => "Make it a plain secret, and read it without get().",
            _ => STAND_IN,
        };
        Self { binding: Some(name.to_owned()), ..Self::new(Severity::Missing, "unsupported-binding", message, remedy) }
    }

    /// `code` is for a plain mistake.
    pub fn of(diagnostic: &Diagnostic, code: &str) -> Self {
        let message = diagnostic.message();
        let new = |severity, code, usual| Self::new(severity, code, message, diagnostic.advice().unwrap_or(usual));
        let finding = match diagnostic.topic() {
            Some(Topic::UnsupportedBinding { name, kind }) => Self::unsupported_binding(name, kind, message),
            Some(Topic::UnsupportedSetting { .. }) => {
                new(Severity::Missing, "unsupported-setting", "Do without it, or leave that part on Cloudflare.")
            }
            Some(Topic::AbsentWorker { name, .. }) => {
                Self { binding: Some(name.clone()), ..new(Severity::Missing, "absent-worker", "") }
            }
            Some(Topic::MissingSecret { .. }) => new(Severity::Blocker, "missing-secret", ""),
            _ if diagnostic.is_error() => new(Severity::Blocker, code, "Correct it, and check again."),
            _ => new(Severity::Note, code, "This stops nothing. Change it if it is not what you meant."),
        };
        finding.at(diagnostic.location().map(Place::in_config))
    }
}

#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, subject: &Subject, finding: Finding) {
        self.0.push(Finding { worker: Some(subject.name.clone()), ..finding });
    }

    /// Those of secrets and links, which are found with all Workers in view and have no place yet.
    pub fn add_between_workers(&mut self, diagnostics: &Diagnostics, subjects: &[Subject]) {
        for diagnostic in diagnostics.iter() {
            let finding = Finding::of(diagnostic, "configuration");
            let about = match diagnostic.topic() {
                Some(Topic::AbsentWorker { worker, name } | Topic::Link { worker, name }) => {
                    let paths = [BINDING_PATHS, &["consumers.queue", "class_name", "name"]].concat();
                    subjects.iter().rfind(|it| it.name == *worker).map(|it| (it, it.place_of(&paths, name)))
                }
                Some(Topic::MissingSecret { name }) => {
                    subjects.iter().find_map(|it| Some((it, Some(it.place_of(&["secrets.required"], name)?))))
                }
                _ => None,
            };
            match about {
                Some((subject, place)) => self.add(subject, finding.at(place)),
                None => self.0.push(finding),
            }
        }
    }
}
