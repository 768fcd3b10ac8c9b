//! Reads what `serve` runs, at its start and at each SIGHUP: a project or a bundle, with its secrets.

use std::path::PathBuf;

use wrangler_compat::{Bundle, LoadOptions, Manifest, Project, SecretSources};

use crate::arguments::RunArguments;
use crate::build::{self, is_bundle_file};
use crate::output::{Problem, show_warnings};

#[derive(clap::Args)]
#[command(next_help_heading = "Secrets")]
pub struct SecretArguments {
    /// Give the Worker these variables of the environment, besides those in secrets.required
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    secret: Vec<String>,
    /// Give the Worker each file in this folder, under the file's name
    #[arg(long, value_name = "DIR")]
    secrets_dir: Vec<PathBuf>,
}

pub struct Source {
    bundle_file: Option<PathBuf>,
    options: LoadOptions,
    secrets: SecretSources,
}

pub struct Release {
    pub manifest: Manifest,
    pub code: Code,
}

pub enum Code {
    Built(Bundle),
    Unbuilt(Box<Project>),
}

impl Source {
    pub fn new(arguments: &RunArguments, secrets: SecretArguments) -> Result<Self, Problem> {
        let mut options = arguments.load_options()?;
        let bundle_file = arguments.project.script.clone().filter(|path| is_bundle_file(path));
        if bundle_file.is_some() {
            let overridden = options.overrides.keys().find(|key| *key != "main").map(|key| key.replace('_', "-"));
            let chosen = options.config.as_ref().map(|_| "config").or(options.env.as_ref().map(|_| "env"));
            if let Some(flag) = chosen.or(overridden.as_deref()) {
                return Err(Problem::new(format!(
                    "--{flag} cannot change a bundle. Give it to `solid-workerd build`."
                )));
            }
            // A folder beside the bundle would be left behind by the next release.
            if arguments.persist_to.is_none() {
                return Err(Problem::new("A bundle needs --persist-to, the folder that keeps its objects."));
            }
        }
        let secrets = SecretSources {
            env_files: std::mem::take(&mut options.env_files),
            folders: secrets.secrets_dir,
            variables: secrets.secret,
            vars: std::mem::take(&mut options.vars),
        };
        Ok(Self { bundle_file, options, secrets })
    }

    pub fn read(&self) -> Result<Release, Problem> {
        let (mut manifest, code) = if let Some(path) = &self.bundle_file {
            let (manifest, bundle) = wrangler_compat::read_bundle_file(path)?;
            (manifest, Code::Built(bundle))
        } else {
            let project = wrangler_compat::load(&self.options)?;
            show_warnings(&project.warnings);
            (project.manifest.clone(), Code::Unbuilt(project.into()))
        };
        show_warnings(&self.secrets.add_to(&mut manifest)?);
        Ok(Release { manifest, code })
    }
}

impl Code {
    pub fn build(self) -> Result<Bundle, Problem> {
        match self {
            Self::Built(bundle) => Ok(bundle),
            Self::Unbuilt(project) => build::bundle(&project),
        }
    }
}
