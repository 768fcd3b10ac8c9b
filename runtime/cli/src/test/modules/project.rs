//! The Workers that a test module runs in: read by the command to build them, and again by each host to deploy them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wrangler_compat::{Bundle, Diagnostics, LoadOptions, Module, ModuleKind};

use crate::code::Worker;
use crate::dev::projects::Projects;
use crate::output::Problem;
use crate::version;

const CONFIG_NAMES: [&str; 3] = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];
/// No file has this name. The real main module is imported once `cloudflare:test` is there.
const STAND_IN_MAIN: &str = "<tests>";

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub cwd: PathBuf,
    /// The Worker under test comes first. Empty for tests that have no configuration.
    pub configs: Vec<PathBuf>,
    pub environment: Option<String>,
    pub overrides: Map<String, Value>,
}

pub fn nearest_config(folder: &Path) -> Option<PathBuf> {
    CONFIG_NAMES.iter().find_map(|name| folder.ancestors().map(|it| it.join(name)).find(|file| file.is_file()))
}

impl Source {
    pub fn load(&self) -> Result<Projects, Diagnostics> {
        let common = LoadOptions {
            cwd: self.cwd.clone(),
            env: self.environment.clone(),
            development: true,
            ..Default::default()
        };
        let with_config = |config: Option<&PathBuf>| LoadOptions { config: config.cloned(), ..common.clone() };
        let first = LoadOptions { overrides: self.overrides.clone(), ..with_config(self.configs.first()) };
        let load = |first: LoadOptions| {
            let others = self.configs.iter().skip(1).map(|config| with_config(Some(config)));
            Projects::load(&Vec::from_iter([first].into_iter().chain(others)))
        };
        if self.configs.is_empty() {
            let mut first = LoadOptions { under_test: true, ..first };
            first.overrides.entry("compatibility_flags").or_insert(["nodejs_compat"].into());
            // The only warnings are of the missing name and date.
            return Ok(Projects { warnings: Diagnostics::default(), ..load(first)? });
        }
        // Tests need no `main`.
        load(first.clone()).or_else(|mistakes| load(LoadOptions { under_test: true, ..first }).map_err(|_| mistakes))
    }
}

/// What the command sends to a host.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub source: Source,
    /// The modules of each Worker, of which the main one comes first.
    pub bundles: Vec<Vec<SavedModule>>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedModule {
    pub name: String,
    pub kind: ModuleKind,
    pub file: PathBuf,
    pub source_map: Option<String>,
}

impl Setup {
    pub fn into_workers(self, state_folder: &Path) -> Result<Vec<Worker>, Problem> {
        let mut workers = Vec::new();
        for (project, saved) in self.source.load()?.all.into_iter().zip(self.bundles) {
            let mut bundle = Bundle::empty();
            bundle.modules[0].name = STAND_IN_MAIN.into();
            bundle.main = if workers.is_empty() { STAND_IN_MAIN.into() } else { saved[0].name.clone() };
            for SavedModule { name, kind, file, source_map } in saved {
                bundle.modules.push(Module { name, kind, contents: std::fs::read(file)?, source_map, file: None });
            }
            workers.push(version::stamp(Worker::new(project.manifest, bundle, state_folder)?, version::random_id)?);
        }
        Ok(workers)
    }
}
