//! Loads each Worker in a real isolate, on a throwaway store and with no network, and asks js-api/src/check about it.
//!
//! The code is scanned in a second isolate that runs none of it, so that a failed start hides nothing.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use solid_engine::durability::Durability;
use solid_engine::shard::{Limits, Node, Scheduler};
use solid_isolate::{Code, Isolate, StartError};
use wrangler_compat::{Manifest, ModuleKind};

use super::finding::{Finding, Findings, Place, Severity};
use super::subject::Subject;
use super::uses::{self, Rule, Use};
use crate::code::{self, Worker};
use crate::host::STACK_BYTES;
use crate::output::Problem;

const EMPTY_MAIN: &str = "solid:check";
const MAX_FRAMES: usize = 5;

/// What became of a Worker's code.
#[derive(Default)]
pub struct Loaded {
    pub starts: bool,
    /// Absent unless its modules were evaluated.
    pub exports: Option<Vec<Export>>,
    /// Every function that is named as a handler is.
    pub handlers: Vec<Place>,
}

impl Loaded {
    pub fn export(&self, name: &str) -> Option<&Export> {
        self.exports.as_ref()?.iter().find(|export| export.name == name)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Export {
    pub name: String,
    pub is_class: bool,
    pub handlers: Vec<String>,
}

#[derive(Deserialize)]
struct Exports {
    all: Vec<Export>,
    faults: Vec<StartFault>,
}

#[derive(Deserialize)]
struct StartFault {
    subject: String,
    message: String,
    remedy: String,
}

#[derive(Deserialize)]
struct Scan {
    uses: Vec<Use>,
    failure: Option<String>,
}

pub struct Isolates {
    durability: Arc<Durability>,
    scheduler: Scheduler,
}

impl Isolates {
    /// Runs `work` on a thread like a server's.
    pub fn with<Done: Send>(work: impl FnOnce(&Self) -> Result<Done, Problem> + Send) -> Result<Done, Problem> {
        let folder = tempfile::TempDir::with_prefix("solid-workerd-")?;
        let durability = Durability::open(folder.path(), Default::default()).map_err(Problem::new)?;
        let node = Node::new(durability.clone(), 1, Limits::DEFAULT)?;
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            let _entered = runtime.enter();
            work(&Self { durability: durability.clone(), scheduler: Scheduler::new(&node, 0, drop) })
        };
        let done = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run)?;
            thread.join().expect("a panic ends the process")
        });
        durability.shutdown().map_err(Problem::new)?;
        done
    }

    pub fn examine_all(
        &self,
        workers: &mut [Worker],
        subjects: &[Subject],
        findings: &mut Findings,
    ) -> Result<Vec<Loaded>, Problem> {
        let mut scanners = Vec::new();
        for (worker, subject) in workers.iter_mut().zip(subjects) {
            drop_mistaken_flags(scanners.push_mut(self.isolate()?), &mut worker.manifest, subject, findings)?;
        }
        let declared = workers.iter().map(|worker| code::declared(&worker.manifest)).collect::<Result<Vec<_>, _>>();
        let planned = declared.and_then(|it| self.durability.plan_namespaces(&it).map_err(Problem::new));
        let namespaces = planned.unwrap_or_else(|problem| {
            let remedy = "Correct the names and migrations, and check again.";
            findings.0.push(Finding::new(Severity::Blocker, "configuration", problem.plain_text(), remedy));
            vec![Vec::new(); workers.len()]
        });
        let shared = code::shared(&self.durability, Limits::DEFAULT.cache_bytes)?;
        let prepare = || code::prepare(workers, &namespaces, &shared);

        let mut all = Vec::new();
        for (index, ((scanner, to_scan), to_run)) in scanners.into_iter().zip(prepare()).zip(prepare()).enumerate() {
            let (subject, worker) = (&subjects[index], &workers[index]);
            let mut loaded =
                Loaded { handlers: scan(scanner, to_scan, worker, subject, findings)?, ..Loaded::default() };
            if !worker.bundle.modules.is_empty() {
                (loaded.starts, loaded.exports) = self.load(to_run, subject, findings)?;
            }
            all.push(loaded);
        }
        Ok(all)
    }

    fn isolate(&self) -> Result<Isolate, Problem> {
        Isolate::new(self.scheduler.shard()).map_err(Problem::new)
    }

    fn load(
        &self,
        code: Code,
        subject: &Subject,
        findings: &mut Findings,
    ) -> Result<(bool, Option<Vec<Export>>), Problem> {
        let (code, mut isolate) = (Arc::new(code), self.isolate()?);
        let started = isolate.try_load(code.clone());
        // The code may have broken the built-ins that the answer is made with.
        let exports = ask::<Exports>(&mut isolate, json!({ "ask": "exports" }), "");
        match (started, exports) {
            (started, Ok(Exports { all, faults })) if !all.is_empty() && (started.is_ok() || !faults.is_empty()) => {
                for StartFault { subject: text, message, remedy } in faults {
                    let place = subject.place_of(&["class_name", "exports", "_retention"], &text);
                    findings.add(subject, Finding::new(Severity::Blocker, "missing-export", message, remedy).at(place));
                }
                Ok((started.is_ok(), Some(all)))
            }
            (Ok(()), exports) => {
                let cause = exports.err().unwrap_or("it has none".into());
                findings.add(subject, unread(format!("The exports could not be read: {cause}")));
                Ok((true, None))
            }
            (Err(error), _) => {
                report_failed_start(&error, &code, subject, findings);
                Ok((false, None))
            }
        }
    }
}

fn ask<Answer: DeserializeOwned>(isolate: &mut Isolate, question: Value, source: &str) -> Result<Answer, String> {
    serde_json::from_str(&isolate.examine(&question.to_string(), source)?).map_err(|cause| cause.to_string())
}

fn unread(message: String) -> Finding {
    Finding::new(Severity::Note, "unread-code", message, "Compare that code with docs/compatibility.md yourself.")
}

/// With them, no code would load.
fn drop_mistaken_flags(
    isolate: &mut Isolate,
    Manifest { compatibility_date: date, compatibility_flags: flags, .. }: &mut Manifest,
    subject: &Subject,
    findings: &mut Findings,
) -> Result<(), Problem> {
    let question = json!({ "ask": "flag-mistakes", "date": date, "flags": flags });
    for (text, message) in ask::<Vec<(String, String)>>(isolate, question, "").map_err(Problem::new)? {
        let finding = Finding::new(Severity::Blocker, "compatibility-flag", message, "Correct it, or take it out.");
        findings.add(subject, finding.at(subject.place_of(&["compatibility_flags", "compatibility_date"], &text)));
        flags.retain(|flag| *flag != text);
    }
    Ok(())
}

/// Returns the places of the functions that may be handlers.
fn scan(
    mut isolate: Isolate,
    mut code: Code,
    Worker { manifest, bundle, .. }: &Worker,
    subject: &Subject,
    findings: &mut Findings,
) -> Result<Vec<Place>, Problem> {
    code.main = EMPTY_MAIN.into();
    let empty = solid_isolate::Module { kind: solid_isolate::ModuleKind::Esm, contents: Vec::new() };
    code.modules.insert(EMPTY_MAIN.into(), empty.into());
    // It lacks the Worker's classes, but sets the flags and the modules by which imports resolve.
    _ = isolate.try_load(Arc::new(code));

    for flag in ask::<Vec<String>>(&mut isolate, json!({ "ask": "unsupported-settings" }), "").map_err(Problem::new)? {
        let message = format!("The compatibility setting {flag} is not supported, and has no effect");
        let (place, remedy) = match manifest.compatibility_flags.contains(&flag) {
            true => (subject.place_of(&["compatibility_flags"], &flag), "Make sure that the code does without it."),
            false => (
                subject.place_of_key("compatibility_date"),
                "The date implies it. Make sure that the code does without it.",
            ),
        };
        findings.add(subject, Finding::new(Severity::Differs, "compatibility-flag", message, remedy).at(place));
    }

    let rules: HashMap<String, Rule> = ask(&mut isolate, json!({ "ask": "rules" }), "").map_err(Problem::new)?;
    let mut all = Vec::new();
    for module in bundle.modules.iter().filter(|it| matches!(it.kind, ModuleKind::Esm | ModuleKind::CommonJs)) {
        let question = json!({ "ask": "uses", "module": module.name, "isEsm": module.kind == ModuleKind::Esm });
        let answer = ask(&mut isolate, question, &String::from_utf8_lossy(&module.contents));
        let Scan { uses, failure } = answer.unwrap_or_else(|cause| Scan { uses: Vec::new(), failure: Some(cause) });
        if let Some(cause) = failure {
            findings.add(subject, unread(format!("{} could not be scanned to its end: {cause}", module.name)));
        }
        all.extend(uses.into_iter().map(|it| it.placed(subject, &module.name, module.name == bundle.main)));
    }
    Ok(uses::report(all, &rules, manifest, subject, findings))
}

fn report_failed_start(StartError(trace): &StartError, code: &Code, subject: &Subject, findings: &mut Findings) {
    let (message, frames) = trace.split_once("\n    at ").unwrap_or((trace, ""));
    let is_link_error = message.contains("No such module") || message.contains("does not provide an export named");
    let is_own = |it: &&mut Finding| it.code == "missing-module" && it.worker.as_ref() == Some(&subject.name);
    if let Some(imports) = findings.0.iter_mut().find(is_own).filter(|_| is_link_error) {
        imports.severity = Severity::Blocker;
        return;
    }
    let place_of = |frame: &str| {
        let (before, position, _) = wrangler_compat::split_at_position(frame)?;
        let file = before.rsplit_once('(').map_or(before.trim_start().trim_start_matches("at "), |(_, file)| file);
        // Traces name the modules of each Worker but the first after that Worker.
        let module =
            [file, file.split_once('/').unwrap_or_default().1].into_iter().find(|it| code.modules.contains_key(*it))?;
        Some(subject.place_in_module(module, position, None))
    };
    let places: Vec<_> = frames.lines().filter_map(place_of).take(MAX_FRAMES).collect();
    let main = subject.place_of_key("main").filter(|_| places.is_empty());
    let remedy = "Mend the code that runs at the top level. If it needs a secret, give that with --env-file.";
    let finding = Finding::new(Severity::Blocker, "start-up", format!("The Worker fails to start. {message}"), remedy);
    findings.add(subject, finding.at(places).at(main));
}
