//! `solid-workerd check`: reads, builds and loads Workers as `serve` would, and reports all that stands in the way.
//!
//! It opens no state of the user's and no socket. Its facts come from the code that `serve` runs.

mod data;
mod exports;
mod finding;
mod isolates;
mod report;
mod secrets;
mod settings;
mod subject;
mod terminal;
mod uses;

use std::path::PathBuf;

use wrangler_compat::SecretSources;

use self::finding::Findings;
use self::isolates::Isolates;
use self::report::{Report, Summary};
use self::subject::Subject;
use crate::arguments::{Pair, ProjectArguments, pair};
use crate::code::Worker;
use crate::output::Problem;
use crate::serve::release::{Origin, SecretArguments};
use crate::table;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: ProjectArguments,
    /// The bundles of further Workers
    #[arg(value_name = "BUNDLE")]
    more_bundles: Vec<PathBuf>,
    #[command(flatten)]
    secrets: SecretArguments,
    /// Read secrets from these files [default: the files that `dev` reads]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    env_file: Vec<PathBuf>,
    /// Set text variables
    #[arg(long, value_name = "KEY:VALUE", num_args = 1.., value_parser = pair)]
    var: Vec<Pair>,
}

pub fn run(Arguments { json, project, more_bundles, secrets, env_file, var }: Arguments) -> Result<(), Problem> {
    project.enter_cwd()?;
    let paths = project.script.iter().cloned().chain(more_bundles).collect();
    let origins = Origin::all(project.load_options_of_each()?, paths)?;
    let sources =
        SecretSources { env_files: env_file, folders: secrets.secrets_dir, variables: secrets.secret, vars: var };
    let report = check(&origins, &sources)?;
    if json {
        table::print_json(&serde_json::to_value(&report).expect("a report is plain JSON"))?;
    } else {
        table::print(&terminal::render(&report))?;
    }
    match report.blockers() {
        0 => Ok(()),
        count => Err(Problem::new(format!("The project has {}.", terminal::counted(count, "blocker", "blockers")))),
    }
}

fn check(origins: &[Origin], sources: &SecretSources) -> Result<Report, Problem> {
    let mut findings = Findings::default();
    let (mut subjects, mut manifests) = subject::read_all(origins, &mut findings);
    if subjects.is_empty() {
        return Ok(Report::new(Vec::new(), findings, Vec::new()));
    }
    secrets::add(origins, sources, &subjects, &mut manifests, &mut findings);
    let (Ok(links) | Err(links)) = wrangler_compat::link(&mut manifests);
    findings.add_between_workers(&links, &subjects);

    let build = |(subject, manifest): (&mut Subject, _)| subject.build(manifest, &mut findings);
    let mut workers: Vec<Worker> = subjects.iter_mut().zip(manifests).map(build).collect();
    let loaded = Isolates::with(|isolates| isolates.examine_all(&mut workers, &subjects, &mut findings))?;

    let mut summaries = Vec::new();
    for (index, (subject, worker)) in subjects.iter().zip(&workers).enumerate() {
        settings::check(subject, &worker.manifest, &workers, &mut findings);
        exports::check(index, subject, &workers, &loaded, &mut findings);
        summaries.push(Summary::new(&worker.manifest, &loaded[index]));
    }
    Ok(Report::new(summaries, findings, data::describe(&workers, &subjects)))
}
