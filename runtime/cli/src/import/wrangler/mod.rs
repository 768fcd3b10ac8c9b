//! `import wrangler`: takes in what `wrangler dev` stored. Its folder is only read.

mod classes;
mod restore;
mod source;
mod stores;

use std::path::{Path, PathBuf};

use wrangler_compat::LoadOptions;

use self::restore::Export;
use self::source::Source;
use super::project::{Project, TargetArguments};
use super::target::Target;
use crate::output::{BOLD, Problem};
use crate::wrangler_state::DEFAULT_FOLDER;

/// For the progress shown: an item takes about as long as this many of its bytes.
const ITEM_UNITS: u64 = 64 * 1024;

/// What Wrangler calls a class's folder or a store, and where it is to go.
type Mapping = (String, String);

#[derive(clap::Args)]
pub struct Arguments {
    /// Wrangler's --persist-to folder, or an export [default: .wrangler/state beside the configuration]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Put the objects in Wrangler's folder do/FROM into the class TO, or its store with the id FROM into the one with
    /// the id TO
    #[arg(long, value_name = "FROM=TO", value_parser = mapping)]
    map: Vec<Mapping>,
    #[command(flatten)]
    target: TargetArguments,
}

fn mapping(text: &str) -> Result<Mapping, &'static str> {
    let (from, to) =
        text.split_once('=').filter(|(from, to)| !from.is_empty() && !to.is_empty()).ok_or("give FROM=TO")?;
    Ok((from.to_owned(), to.to_owned()))
}

pub fn run(arguments: &Arguments) -> Result<(), Problem> {
    let mut project = arguments.target.project()?;
    let source = Source::find(&arguments.folder.clone().unwrap_or_else(|| project.home.join(DEFAULT_FOLDER)))?;
    if std::path::absolute(arguments.target.state_folder(&project)?)?.starts_with(&source.folder) {
        let folder = source.folder.display();
        return Err(Problem::new(format!("{folder} is only read. Give a --persist-to outside it.")));
    }
    source.refuse_if_in_use()?;
    let export = Export::open(&source)?;
    project.catalog = export.as_ref().map(Export::catalog);
    project.stores.extend(export.iter().flat_map(Export::stores));
    let origin = format!("wrangler:{}", source.v3.display());
    Target::run(&arguments.target, &project, &origin, |target| {
        import(target, &project, &source, export.as_ref(), &arguments.map)
    })
}

fn import(
    target: &Target,
    project: &Project,
    source: &Source,
    export: Option<&Export>,
    mappings: &[Mapping],
) -> Result<(), Problem> {
    let classes = classes::find(target, project, source, export, mappings)?;
    let stores = stores::find(target, project, source, export, mappings)?;
    let is_used = |it| classes.iter().any(|class| class.follows(it)) || stores.iter().any(|store| store.follows(it));
    if let Some((from, to)) = mappings.iter().find(|it| !is_used(it)) {
        return Err(Problem::new(format!(
            "--map {from}={to} fits nothing. FROM is a folder in {} or the id of a store with data, and TO is a class \
             of the project or the id of one of its stores.",
            source.objects_folder().display()
        )));
    }
    for folder in source.other_data()? {
        target.report.leave_out(format!("{}: only objects, KV, D1 and R2 are imported", folder.display()));
    }
    export.map_or(Ok(()), |export| export.begin(target, source))?;
    classes.into_iter().try_for_each(|class| class.import(target))?;
    target.classes().iter().try_for_each(|class| super::exported::ids::advise(target, class))?;
    stores.into_iter().try_for_each(|store| store.import(target))?;
    source.refuse_if_in_use()
}

/// For the first `dev` on a state folder.
pub fn offer(home: &Path, options: &[LoadOptions], persist_to: Option<&Path>) {
    if Source::find(&home.join(DEFAULT_FOLDER)).is_ok_and(|source| source.has_importable_data()) {
        let has_flags = persist_to.is_some() || options[0].config.is_some() || options[0].env.is_some();
        let flags = if has_flags { ", with the same --config, --env and --persist-to" } else { "" };
        tracing::info!(
            target: "verbatim",
            "Wrangler has data in {DEFAULT_FOLDER}, which is not used here. To start from it, stop this server and run \
             {BOLD}solid-workerd import wrangler{BOLD:#}{flags}."
        );
    }
}
