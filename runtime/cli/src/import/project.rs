//! The flags that all imports share, and what they need to know of the project. No code is built.

use std::path::PathBuf;

use solid_engine::store::CatalogRows;
use wrangler_compat::{Binding, BindingKind, LoadOptions, Manifest};

use crate::arguments::{DEFAULT_STATE_FOLDER, chosen_state_folder, enter_folder};
use crate::bodies::BodyArguments;
use crate::output::{self, LogLevel, Problem, Sources};
use crate::store::StoreArguments;
use crate::wrangler_state::StoreKind;

#[derive(clap::Args)]
pub struct WorkerArguments {
    /// The configuration file [default: the nearest wrangler.json, .jsonc or .toml]. Repeat it for several Workers
    #[arg(short, long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// The `env` section to use
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    /// Run as if started in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct TargetArguments {
    /// Read and check everything, and say what would be done, but store nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Also replace what differs here and was not written by an earlier import from the same place
    #[arg(long)]
    pub force: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    workers: WorkerArguments,
    /// The state folder to import into [default: .solid-workerd beside the configuration]
    #[arg(long, value_name = "DIR")]
    persist_to: Option<PathBuf>,
    #[command(flatten)]
    pub store: StoreArguments,
    #[command(flatten)]
    pub bodies: BodyArguments,
}

pub struct Project {
    /// As `serve` reads them. Never empty.
    pub manifests: Vec<Manifest>,
    pub home: PathBuf,
    pub stores: Vec<StoreBinding>,
    /// That of the export which is being restored.
    pub catalog: Option<CatalogRows>,
}

pub struct StoreBinding {
    pub kind: StoreKind,
    pub binding: String,
    /// What `serve` opens.
    pub id: String,
    /// What `dev` opens: the preview id, if there is one.
    pub dev_id: String,
}

impl TargetArguments {
    /// It also starts the log and enters `--cwd`.
    pub fn project(&self) -> Result<Project, Problem> {
        output::start(LogLevel::Warn, Sources::default());
        self.workers.enter_cwd()?;
        let linked = |development| -> Result<_, Problem> {
            let mut manifests = self.workers.manifests(development)?;
            wrangler_compat::link(manifests.iter_mut())?;
            Ok(manifests)
        };
        let (manifests, in_dev) = (linked(false)?, linked(true)?);
        let mut stores = Vec::new();
        for (manifest, in_dev) in manifests.iter().zip(&in_dev) {
            for binding in &manifest.bindings {
                let Some((kind, id)) = store_of(binding) else { continue };
                let in_dev = in_dev.bindings.iter().find(|it| it.name == binding.name).and_then(store_of);
                let dev_id = in_dev.map_or(id, |(_, id)| id).to_owned();
                stores.push(StoreBinding { kind, binding: binding.name.clone(), id: id.to_owned(), dev_id });
            }
        }
        Ok(Project { home: manifests[0].home.clone(), manifests, stores, catalog: None })
    }

    pub fn state_folder(&self, project: &Project) -> Result<PathBuf, Problem> {
        self.persist_to.as_deref().map_or_else(|| Ok(project.home.join(DEFAULT_STATE_FOLDER)), chosen_state_folder)
    }
}

impl WorkerArguments {
    pub fn enter_cwd(&self) -> Result<(), Problem> {
        self.cwd.as_deref().map_or(Ok(()), enter_folder)
    }

    pub fn manifests(&self, development: bool) -> Result<Vec<Manifest>, Problem> {
        let (cwd, env) = (std::env::current_dir()?, self.env.clone());
        let common = LoadOptions { cwd, env, development, ..Default::default() };
        let of_file = |place| LoadOptions { config: self.config.get(place).cloned(), ..common.clone() };
        let options: Vec<_> = (0..self.config.len().max(1)).map(of_file).collect();
        Ok(wrangler_compat::load_all(&options)?.into_iter().map(|it| it.manifest).collect())
    }
}

fn store_of(binding: &Binding) -> Option<(StoreKind, &str)> {
    match &binding.kind {
        BindingKind::KvNamespace { id } => Some((StoreKind::Kv, id)),
        BindingKind::D1 { id, .. } => Some((StoreKind::D1, id)),
        BindingKind::R2 { bucket } => Some((StoreKind::R2, bucket)),
        _ => None,
    }
}
