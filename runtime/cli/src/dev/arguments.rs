//! The flags that `dev` shares with `wrangler dev`.

use std::convert::Infallible;
use std::io;
use std::path::{PathBuf, absolute};

use serde_json::{Map, Value};
use wrangler_compat::LoadOptions;

use crate::output::LogLevel;

type Pair = (String, String);

#[derive(clap::Args)]
pub struct Arguments {
    /// The Worker's entry point, in place of `main`
    script: Option<PathBuf>,
    /// The configuration file [default: the nearest wrangler.json, .jsonc or .toml]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The `env` section to use, with its .dev.vars and .env files
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    /// Read variables from these files, in place of .dev.vars and .env
    #[arg(long, value_name = "FILE", num_args = 1..)]
    env_file: Vec<PathBuf>,
    /// Run as if started in this folder
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// The address to listen on [default: dev.ip, or localhost]
    #[arg(long, value_name = "HOST", overrides_with = "ip")]
    pub ip: Option<String>,
    /// The port to listen on, or 0 for any [default: dev.port, or 8787]
    #[arg(long, overrides_with = "port")]
    pub port: Option<u16>,
    /// The state folder [default: .solid-workerd beside the configuration]
    #[arg(long, value_name = "DIR", overrides_with = "persist_to")]
    pub persist_to: Option<PathBuf>,
    /// Set text variables
    #[arg(long, value_name = "KEY:VALUE", num_args = 1.., value_parser = pair)]
    var: Vec<Pair>,
    /// How much to print
    #[arg(long, value_name = "LEVEL", default_value = "log")]
    pub log_level: LogLevel,

    /// The Worker's name, from which its objects' ids derive
    #[arg(long, help_heading = OVERRIDES)]
    name: Option<String>,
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
fn pair(text: &str) -> Result<Pair, Infallible> {
    let (key, value) = text.split_once(':').unwrap_or((text, ""));
    Ok((key.to_owned(), value.to_owned()))
}

impl Arguments {
    pub fn load_options(&self) -> io::Result<LoadOptions> {
        let path = |path: &Option<PathBuf>| -> io::Result<Value> {
            Ok(path.as_ref().map(absolute).transpose()?.as_deref().map(|path| path.to_string_lossy()).into())
        };
        let table = |pairs: &[Pair]| (!pairs.is_empty()).then(|| Value::from_iter(pairs.to_vec())).into();
        let overrides: [(&str, Value); _] = [
            ("main", path(&self.script)?),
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
            config: self.config.clone(),
            env: self.env.clone(),
            env_files: self.env_file.clone(),
            vars: self.var.clone(),
            overrides: Map::from_iter(given.map(|(key, value)| (key.to_owned(), value))),
            local_secrets: true,
        })
    }
}
