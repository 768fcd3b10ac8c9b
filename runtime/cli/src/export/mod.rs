//! `solid-workerd export`: everything as of one moment, in Wrangler's layout. docs/export.md describes the folder.
//!
//! It first takes a private snapshot of the store, and then converts that, with no server involved.

mod bodies;
mod destination;
mod objects;
pub mod own_folder;
mod report;
mod stores;

use std::path::{Path, PathBuf};

use solid_bucket::Bucket;
use solid_engine::durability::Snapshot;

use self::bodies::Bodies;
use self::destination::Destination;
use self::own_folder::{Index, Manifest};
use self::report::Report;
use crate::bodies::BodyArguments;
use crate::control::{self, StateArguments};
use crate::output::{self, LogLevel, Problem, Sources};

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty folder. `wrangler dev --persist-to DIR` runs on it, and `import wrangler DIR` restores it
    dir: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    bodies: BodyArguments,
    #[command(flatten)]
    state: StateArguments,
}

/// What each step of the conversion reads and writes.
struct Export<'a> {
    snapshot: &'a Snapshot,
    /// The folder that becomes DIR.
    root: &'a Path,
    index: Index,
    manifest: Manifest,
    report: Report,
}

pub fn run(Arguments { dir, json, bodies, state }: Arguments) -> Result<(), Problem> {
    state.enter_cwd()?;
    output::start(LogLevel::Warn, Sources::default());
    let source = control::SnapshotSource::find(&state)?;
    let destination = Destination::claim(&dir)?;
    let bucket = bodies.open()?;
    let removals_held = bucket.as_ref().map(Bucket::hold_removals).transpose().map_err(crate::bodies::unusable)?;

    let mut report = Report::new();
    let snapshot = source.snapshot(&destination.snapshot_folder(), &mut |bytes| report.copied(bytes))?;
    let bucket = crate::bodies::bucket_of(&snapshot.catalog, bucket.as_ref())?;
    let root = destination.draft_folder();
    let manifest = Manifest::new(&snapshot.catalog);
    let mut export = Export { snapshot: &snapshot, root: &root, index: Index::create(&root)?, manifest, report };
    stores::write_all(&mut export, &Bodies::new(&snapshot, bucket))?;
    drop(removals_held);
    objects::write_all(&mut export, bucket.is_some())?;

    let Export { index, manifest, mut report, .. } = export;
    index.finish()?;
    manifest.write(&root)?;
    drop(snapshot);
    report.bytes = destination.publish()?;
    report.print(&dir, json)
}

/// For `map_err`.
fn in_file<Cause: std::fmt::Display>(path: &Path) -> impl Fn(Cause) -> Problem {
    move |cause| Problem::new(format!("Cannot use {}: {cause}", path.display()))
}
