//! The flags that the commands share with each other and with `wrangler dev`.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf, absolute};

use serde_json::{Map, Value};
pub use wrangler_compat::DEFAULT_STATE_FOLDER;
use wrangler_compat::LoadOptions;

use crate::bodies::BodyArguments;
use crate::limits::LimitArguments;
use crate::operations::OperationsArguments;
use crate::output::{LogLevel, Problem};

pub type Pair = (String, String);

/// Where and with what a Worker runs.
#[derive(clap::Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub project: ProjectArguments,
    /// Read secrets from these files
    #[arg(long, value_name = "FILE", num_args = 1..)]
    env_file: Vec<PathBuf>,
    /// The address to listen on [default: localhost, or under `dev` dev.ip]
    #[arg(long, value_name = "HOST", overrides_with = "ip")]
    pub ip: Option<String>,
    /// The port to listen on, or 0 for any [default: 8787, or under `dev` dev.port]
    #[arg(long, overrides_with = "port")]
    pub port: Option<u16>,
    /// The state folder [default: .solid-workerd beside the configuration]
    #[arg(long, value_name = "DIR", overrides_with = "persist_to")]
    pub persist_to: Option<PathBuf>,
    /// Set text variables
    #[arg(long, value_name = "KEY:VALUE", num_args = 1.., value_parser = pair)]
    var: Vec<Pair>,
    #[command(flatten)]
    pub bodies: BodyArguments,
    #[command(flatten)]
    pub limits: LimitArguments,
    #[command(flatten)]
    pub operations: OperationsArguments,
}

/// Which project, and how it is built.
#[derive(clap::Args)]
pub struct ProjectArguments {
    /// The Worker's entry point, in place of `main`. `serve` also takes a .bundle file
    pub script: Option<PathBuf>,
    /// The configuration file [default: the nearest wrangler.json, .jsonc or .toml]. Repeat it to run several
    /// Workers: the first takes the requests, and the flags that change a Worker
    #[arg(short, long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// The `env` section to use
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    /// Run as if started in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// How much to print
    #[arg(long, value_name = "LEVEL", default_value = "log")]
    pub log_level: LogLevel,

    /// The Worker's name, from which its objects' ids derive
    #[arg(long, help_heading = OVERRIDES)]
    name: Option<String>,
    /// The folder of static assets
    #[arg(long, help_heading = OVERRIDES, value_name = "DIR")]
    assets: Option<PathBuf>,
    /// The date whose runtime behaviour to follow
    #[arg(long, help_heading = OVERRIDES, value_name = "YYYY-MM-DD")]
    compatibility_date: Option<String>,
    /// Behaviours to switch on or off
    #[arg(long, help_heading = OVERRIDES, value_name = "FLAG", num_args = 1.., alias = "compatibility-flag")]
    compatibility_flags: Option<Vec<String>>,
    /// Replace names in the code by expressions
    #[arg(long, help_heading = OVERRIDES, value_name = "NAME:EXPRESSION", num_args = 1.., value_parser = pair)]
    define: Vec<Pair>,
    /// Import other modules in place of these
    #[arg(long, help_heading = OVERRIDES, value_name = "MODULE:OTHER", num_args = 1.., value_parser = pair)]
    alias: Vec<Pair>,
    /// The TypeScript settings to bundle with
    #[arg(long, help_heading = OVERRIDES, value_name = "FILE")]
    tsconfig: Option<PathBuf>,
    /// What each JSX element calls
    #[arg(long, help_heading = OVERRIDES, value_name = "FUNCTION")]
    jsx_factory: Option<String>,
    /// What each JSX fragment calls
    #[arg(long, help_heading = OVERRIDES, value_name = "FUNCTION")]
    jsx_fragment: Option<String>,
    /// Run the code as it is
    #[arg(long, help_heading = OVERRIDES)]
    no_bundle: bool,
    /// Minify the bundle
    #[arg(long, help_heading = OVERRIDES)]
    minify: bool,
}

const OVERRIDES: &str = "In place of the configuration's keys";

/// As in Wrangler, a key without a colon has an empty value.
pub fn pair(text: &str) -> Result<Pair, Infallible> {
    let (key, value) = text.split_once(':').unwrap_or((text, ""));
    Ok((key.to_owned(), value.to_owned()))
}

/// From `--persist-to`.
pub fn chosen_state_folder(folder: &Path) -> Result<PathBuf, Problem> {
    if folder.iter().any(|name| name == ".wrangler") {
        return Err(Problem::new(format!(
            "{} is Wrangler's, and solid-workerd never writes there. Leave out --persist-to, or name another folder.",
            folder.display()
        )));
    }
    Ok(absolute(folder)?)
}

pub fn enter_folder(cwd: &Path) -> Result<(), Problem> {
    std::env::set_current_dir(cwd)
        .map_err(|cause| Problem::new(format!("Cannot open the folder {}: {cause}", cwd.display())))
}

impl RunArguments {
    /// For each Worker, of which there is at least one.
    pub fn load_options(&self) -> io::Result<Vec<LoadOptions>> {
        let mut options = self.project.load_options_of_each()?;
        (options[0].env_files, options[0].vars) = (self.env_file.clone(), self.var.clone());
        Ok(options)
    }

    pub fn state_folder(&self, project_root: &Path) -> Result<PathBuf, Problem> {
        let Some(folder) = &self.persist_to else { return Ok(project_root.join(DEFAULT_STATE_FOLDER)) };
        chosen_state_folder(folder)
    }
}

impl ProjectArguments {
    pub fn enter_cwd(&self) -> Result<(), Problem> {
        self.cwd.as_deref().map_or(Ok(()), enter_folder)
    }

    /// For each Worker, of which there is at least one.
    pub fn load_options_of_each(&self) -> io::Result<Vec<LoadOptions>> {
        let first = self.load_options()?;
        let common = LoadOptions { cwd: first.cwd.clone(), env: first.env.clone(), ..LoadOptions::default() };
        let others = self.config.iter().skip(1).map(|it| LoadOptions { config: Some(it.clone()), ..common.clone() });
        Ok(std::iter::once(first).chain(others).collect())
    }

    pub fn load_options(&self) -> io::Result<LoadOptions> {
        let path = |path: &Option<PathBuf>| -> io::Result<Value> {
            Ok(path.as_ref().map(absolute).transpose()?.as_deref().map(|path| path.to_string_lossy()).into())
        };
        let table = |pairs: &[Pair]| (!pairs.is_empty()).then(|| Value::from_iter(pairs.to_vec())).into();
        let assets = Some(path(&self.assets)?).filter(|folder| !folder.is_null());
        let overrides: [(&str, Value); _] = [
            ("main", path(&self.script)?),
            ("assets", assets.map(|folder| Value::from_iter([("directory", folder)])).into()),
            ("name", self.name.clone().into()),
            ("compatibility_date", self.compatibility_date.clone().into()),
            ("compatibility_flags", self.compatibility_flags.clone().into()),
            ("define", table(&self.define)),
            ("alias", table(&self.alias)),
            ("tsconfig", path(&self.tsconfig)?),
            ("jsx_factory", self.jsx_factory.clone().into()),
            ("jsx_fragment", self.jsx_fragment.clone().into()),
            ("no_bundle", self.no_bundle.then_some(true).into()),
            ("minify", self.minify.then_some(true).into()),
        ];
        let given = overrides.into_iter().filter(|(_, value)| !value.is_null());
        Ok(LoadOptions {
            cwd: std::env::current_dir()?,
            config: self.config.first().cloned(),
            env: self.env.clone(),
            overrides: Map::from_iter(given.map(|(key, value)| (key.to_owned(), value))),
            ..LoadOptions::default()
        })
    }
}
