//! Finds a server's state as `dev` does.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use wrangler_compat::{LoadOptions, Outline};

use super::user_id;
use crate::arguments::{DEFAULT_STATE_FOLDER, chosen_state_folder, enter_folder};
use crate::output::Problem;
use crate::store::StoreArguments;

/// What every state folder with the embedded store has.
const STORE_FILE: &str = "store.sqlite";

#[derive(clap::Args)]
#[command(next_help_heading = "Which server")]
pub struct StateArguments {
    #[command(flatten)]
    pub(super) store: StoreArguments,
    /// The state folder [default: .solid-workerd beside the configuration]
    #[arg(long, value_name = "DIR")]
    persist_to: Option<PathBuf>,
    /// The configuration file [default: the nearest wrangler.json, .jsonc or .toml]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The `env` section to use
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    /// Run as if started in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

impl StateArguments {
    pub fn enter_cwd(&self) -> Result<(), Problem> {
        self.cwd.as_deref().map_or(Ok(()), enter_folder)
    }

    pub fn project(&self) -> Result<Outline, Problem> {
        let (cwd, config, env) = (std::env::current_dir()?, self.config.clone(), self.env.clone());
        Ok(wrangler_compat::load_outline(&LoadOptions { cwd, config, env, ..LoadOptions::default() })?)
    }

    pub(super) fn folder(&self) -> Result<PathBuf, Problem> {
        match &self.persist_to {
            Some(folder) => chosen_state_folder(folder),
            None => Ok(self.project()?.home.join(DEFAULT_STATE_FOLDER)),
        }
    }
}

pub fn has_state(folder: &Path) -> Result<bool, Problem> {
    match folder.join(STORE_FILE).try_exists() {
        Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => Err(not_ours(folder)),
        found => Ok(found.unwrap_or(false)),
    }
}

/// Another user, root above all, would leave files in the folder that the server cannot write.
pub fn check_owner(folder: &Path) -> Result<(), Problem> {
    match folder.join(STORE_FILE).metadata().or_else(|_| folder.metadata()) {
        Ok(found) if found.uid() != user_id() => Err(not_ours(folder)),
        _ => Ok(()),
    }
}

pub(super) fn not_ours(folder: &Path) -> Problem {
    Problem::new(format!(
        "{} belongs to another user. Run this command as the one that runs the server.",
        folder.display()
    ))
}
