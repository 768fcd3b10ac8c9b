//! Reads what `serve` runs, at its start and at each SIGHUP: projects or bundles, with their secrets.

use std::path::{Path, PathBuf};

use wrangler_compat::{Bundle, LoadOptions, Manifest, Project, SecretSources};

use crate::arguments::RunArguments;
use crate::build::{self, is_bundle_file};
use crate::code::Worker;
use crate::output::{Problem, show_warnings};
use crate::version;

#[derive(clap::Args)]
#[command(next_help_heading = "Secrets")]
pub struct SecretArguments {
    /// Give the Worker these variables of the environment, besides those in secrets.required
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub secret: Vec<String>,
    /// Give the Worker each file in this folder, under the file's name
    #[arg(long, value_name = "DIR")]
    pub secrets_dir: Vec<PathBuf>,
}

pub struct Source {
    origins: Vec<Origin>,
    secrets: SecretSources,
}

pub enum Origin {
    BundleFile(PathBuf),
    Project(LoadOptions),
}

/// Never empty.
pub struct Release {
    pub manifests: Vec<Manifest>,
    code: Vec<Code>,
}

enum Code {
    Built(Bundle),
    Unbuilt(Box<Project>),
}

impl Source {
    pub fn new(
        arguments: &RunArguments,
        more_bundles: Vec<PathBuf>,
        secrets: SecretArguments,
    ) -> Result<Self, Problem> {
        let mut options = arguments.load_options()?;
        let first = &mut options[0];
        let secrets = SecretSources {
            env_files: std::mem::take(&mut first.env_files),
            folders: secrets.secrets_dir,
            variables: secrets.secret,
            vars: std::mem::take(&mut first.vars),
        };
        let origins = Origin::all(options, arguments.project.script.iter().cloned().chain(more_bundles).collect())?;
        // A folder beside the bundle would be left behind by the next release.
        if matches!(origins[0], Origin::BundleFile(_)) && arguments.persist_to.is_none() {
            return Err(Problem::new("A bundle needs --persist-to, the folder that keeps its objects."));
        }
        Ok(Self { origins, secrets })
    }

    pub fn read(&self) -> Result<Release, Problem> {
        let (mut manifests, code): (Vec<_>, _) =
            self.origins.iter().map(Origin::read).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().unzip();
        show_warnings(&self.secrets.add_to_all(&mut manifests)?);
        show_warnings(&wrangler_compat::link(&mut manifests)?);
        Ok(Release { manifests, code })
    }
}

impl Origin {
    /// `paths` are the arguments that follow no flag.
    pub fn all(options: Vec<LoadOptions>, paths: Vec<PathBuf>) -> Result<Vec<Self>, Problem> {
        if paths.len() > 1 && !paths.iter().all(|path| is_bundle_file(path)) {
            return Err(Problem::new("Give several Workers as .bundle files, or each with its own --config."));
        }
        if !paths.iter().any(|path| is_bundle_file(path)) {
            return Ok(options.into_iter().map(Self::Project).collect());
        }
        let first = &options[0];
        let overridden = first.overrides.keys().find(|key| *key != "main").map(|key| key.replace('_', "-"));
        let chosen = first.config.as_ref().map(|_| "config").or(first.env.as_ref().map(|_| "env"));
        if let Some(flag) = chosen.or(overridden.as_deref()) {
            return Err(Problem::new(format!("--{flag} cannot change a bundle. Give it to `solid-workerd build`.")));
        }
        Ok(paths.into_iter().map(Self::BundleFile).collect())
    }

    fn read(&self) -> Result<Vec<(Manifest, Code)>, Problem> {
        match self {
            Self::BundleFile(path) => {
                let (manifest, bundle) = wrangler_compat::read_bundle_file(path)?;
                Ok(vec![(manifest, Code::Built(bundle))])
            }
            Self::Project(options) => {
                let projects = wrangler_compat::load_all(std::slice::from_ref(options))?;
                projects.iter().for_each(|project| show_warnings(&project.warnings));
                Ok(projects.into_iter().map(|it| (it.manifest.clone(), Code::Unbuilt(it.into()))).collect())
            }
        }
    }
}

impl Release {
    /// Of its Workers, for people.
    pub fn names(&self) -> String {
        self.manifests.iter().map(|manifest| &*manifest.name).collect::<Vec<_>>().join(", ")
    }

    pub fn build(self, state_folder: &Path) -> Result<Vec<Worker>, Problem> {
        let build = |(manifest, code)| match code {
            Code::Built(bundle) => Worker::new(manifest, bundle, state_folder),
            Code::Unbuilt(project) => Worker::new(manifest, build::bundle(&project)?, state_folder),
        };
        let stamp = |worker| version::stamp(worker, version::id_of_code);
        self.manifests.into_iter().zip(self.code).map(build).map(|built| built.and_then(stamp)).collect()
    }
}
