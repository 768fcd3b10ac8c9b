//! Finds the configuration to read. A build tool such as Vite writes one of its own, and names it in
//! `.wrangler/deploy/config.json`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::LoadOptions;
use crate::{DEFAULT_STATE_FOLDER, Diagnostic, files};

/// In order of preference. Each is looked for in every parent folder before the next is tried.
const CONFIG_NAMES: [&str; 3] = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];
pub const REDIRECT_FILE: &str = ".wrangler/deploy/config.json";

pub struct Location {
    pub config: PathBuf,
    /// A script or `--assets` can run with no configuration.
    pub is_absent: bool,
    /// Whether a build tool wrote it, for one environment.
    pub is_generated: bool,
    /// The folder of the user's own configuration, which outlasts a build's output.
    pub home: PathBuf,
    /// Where its secrets and stand-ins are.
    pub secrets_folder: PathBuf,
    /// The configurations of further Workers.
    pub auxiliary: Vec<PathBuf>,
    /// The user's own configuration, which `config` was followed in place of.
    passed_over: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Redirect {
    config_path: PathBuf,
    #[serde(default)]
    auxiliary_workers: Vec<Redirect>,
}

impl Location {
    pub fn find(options: &LoadOptions, cwd: &Path) -> Result<Self, Diagnostic> {
        if let Some(given) = &options.config {
            return Ok(Self::given(in_real_folder(files::resolve(cwd, given))));
        }
        let absent = || Self { is_absent: true, ..Self::plain(cwd.join("wrangler.jsonc")) };
        if options.under_test {
            return Ok(absent());
        }
        // As in Wrangler, the search starts at a script that was named.
        let script = options.overrides.get("main").and_then(|main| Some(files::resolve(cwd, main.as_str()?)));
        let start = script.as_deref().and_then(Path::parent).unwrap_or(cwd);
        let mut candidates = CONFIG_NAMES.iter().flat_map(|name| start.ancestors().map(move |it| it.join(name)));
        let own = candidates.find(|path| path.is_file());
        match (own, redirected_folder(start)) {
            (Some(own), Some(home)) if own.parent() != Some(home) => {
                let [own, redirect] = [own, home.join(REDIRECT_FILE)].map(|path| files::shown(&path, cwd));
                let mut error = Diagnostic::error(format!("{own} and {redirect} belong to different folders"));
                error.with_help("Name the configuration to use with --config.");
                Err(error)
            }
            (own, Some(home)) => Ok(Self { passed_over: own, ..Self::redirected(home, cwd)? }),
            (Some(own), None) => Ok(Self::plain(own)),
            (None, None) if script.is_some() || options.overrides.contains_key("assets") => Ok(absent()),
            (None, None) => {
                let mut error = Diagnostic::error(format!(
                    "There is no wrangler.jsonc, wrangler.json or wrangler.toml in {} or above it",
                    start.display()
                ));
                error.with_help("Run this in a Wrangler project's folder, or name its file with --config.");
                Err(error)
            }
        }
    }

    /// As in Wrangler, commands that run no code read the user's own file.
    pub fn before_building(mut self) -> Self {
        self.passed_over.take().map_or(self, Self::plain)
    }

    pub fn plain(config: PathBuf) -> Self {
        let home = config.parent().unwrap_or(&config).to_owned();
        Self {
            secrets_folder: home.clone(),
            home,
            config,
            is_absent: false,
            is_generated: false,
            auxiliary: Vec::new(),
            passed_over: None,
        }
    }

    /// A generated file can be named too. Its state still goes where the next build will not delete it.
    fn given(config: PathBuf) -> Self {
        let plain = Self::plain(config);
        let project = redirected_folder(&plain.home).and_then(|home| Self::redirected(home, home).ok());
        match project.filter(|it| it.config == plain.config || it.auxiliary.contains(&plain.config)) {
            Some(_) if plain.home.join(DEFAULT_STATE_FOLDER).is_dir() => Self { is_generated: true, ..plain },
            Some(project) => Self { home: project.home, is_generated: true, ..plain },
            None => plain,
        }
    }

    /// A further Worker keeps its secrets beside its generated file, as under `vite preview`.
    pub fn of_auxiliary(&self, config: &Path) -> Self {
        Self { home: self.home.clone(), is_generated: true, ..Self::plain(config.to_owned()) }
    }

    fn redirected(home: &Path, cwd: &Path) -> Result<Self, Diagnostic> {
        let file = home.join(REDIRECT_FILE);
        let redirect = read_redirect(&file).map_err(|cause| {
            let mut error = Diagnostic::error(format!("Cannot read {}: {cause}", files::shown(&file, cwd)));
            error.with_help("Build the project again, or delete the file.");
            error
        })?;
        let resolve = |it: &Redirect| in_real_folder(files::resolve(&file.with_file_name(""), &it.config_path));
        Ok(Self {
            config: resolve(&redirect),
            is_absent: false,
            is_generated: true,
            home: home.to_owned(),
            secrets_folder: home.to_owned(),
            auxiliary: redirect.auxiliary_workers.iter().map(resolve).collect(),
            passed_over: None,
        })
    }
}

fn redirected_folder(start: &Path) -> Option<&Path> {
    start.ancestors().find(|folder| folder.join(REDIRECT_FILE).is_file())
}

fn read_redirect(file: &Path) -> Result<Redirect, Box<dyn std::error::Error>> {
    Ok(jsonc_parser::parse_to_serde_value(&files::read_text(file)?, &Default::default())?)
}

/// esbuild reports real paths, so the project's folder must be one.
fn in_real_folder(file: PathBuf) -> PathBuf {
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(file.file_name()).map(|(folder, name)| folder.join(name)).unwrap_or(file)
}
