//! Finds and reads `.dev.vars` and `.env` files. No diagnostic quotes them.

use std::{
    env,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;

use super::dotenv;
use crate::{Diagnostic, Diagnostics, files};

pub type Variables = IndexMap<String, String>;

pub fn process_variables() -> Variables {
    env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))).collect()
}

/// The secrets files of one folder.
pub struct SecretFiles<'a> {
    pub folder: &'a Path,
    pub environment: Option<&'a str>,
    /// If any, the only files that are read, as `.env` files.
    pub named: &'a [PathBuf],
}

impl SecretFiles<'_> {
    /// The first of these that exists is the only file read.
    fn dev_vars_names(&self) -> impl Iterator<Item = String> {
        let names =
            self.environment.map(|name| format!(".dev.vars.{name}")).into_iter().chain([".dev.vars".to_owned()]);
        names.filter(|_| self.named.is_empty())
    }

    /// All of these are read, and later ones win.
    fn dotenv_names(&self) -> impl Iterator<Item = String> {
        let stems = [".env".to_owned()].into_iter().chain(self.environment.map(|name| format!(".env.{name}")));
        let defaults = stems.flat_map(|stem| [stem.clone(), stem + ".local"]).filter(|_| self.named.is_empty());
        defaults.chain(self.named.iter().map(|path| path.display().to_string()))
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.dev_vars_names().chain(self.dotenv_names()).map(|name| self.folder.join(name))
    }

    pub fn read_dev_vars(&self, diagnostics: &mut Diagnostics) -> Option<Variables> {
        self.dev_vars_names().find_map(|name| self.read(&name, Diagnostic::error, diagnostics))
    }

    /// `inherited`, with what the `.env` files add to it.
    pub fn read_dotenv(&self, inherited: Variables, diagnostics: &mut Diagnostics) -> Variables {
        // Other tools own `.env` files too, so one that cannot be read does not stop the Worker.
        let files = self.dotenv_names().filter_map(|name| self.read(&name, Diagnostic::warning, diagnostics));
        Self::expand(files.flatten().collect(), inherited, diagnostics)
    }

    /// The `named` files alone, each of which must be readable.
    pub fn read_named(&self, diagnostics: &mut Diagnostics) -> Variables {
        let mut assigned = Variables::new();
        for name in self.named.iter().map(|path| path.display().to_string()) {
            assigned.extend(self.read_present(&name, Diagnostic::error, diagnostics).unwrap_or_default());
        }
        Self::expand(assigned, Variables::new(), diagnostics)
    }

    fn expand(assigned: Variables, inherited: Variables, diagnostics: &mut Diagnostics) -> Variables {
        dotenv::expand(assigned, inherited).unwrap_or_else(|name| {
            let cause = format!("The $ references in the .env variable {name} form a cycle or expand too far");
            diagnostics.push(Diagnostic::error(cause)).with_help("Write \\$ for a dollar sign.");
            Variables::new()
        })
    }

    fn read(
        &self,
        name: &str,
        unreadable: fn(String) -> Diagnostic,
        diagnostics: &mut Diagnostics,
    ) -> Option<Variables> {
        // A folder named `.env` is a Python virtual environment.
        let path = self.folder.join(name);
        if path.exists() && !path.is_dir() { self.read_present(name, unreadable, diagnostics) } else { None }
    }

    fn read_present(
        &self,
        name: &str,
        unreadable: fn(String) -> Diagnostic,
        diagnostics: &mut Diagnostics,
    ) -> Option<Variables> {
        let text = files::read_text(&self.folder.join(name))
            .inspect_err(|cause| _ = diagnostics.push(unreadable(format!("Cannot read {name}: {cause}"))))
            .ok()?;
        let (variables, ignored_lines) = dotenv::parse(&text);
        for line in ignored_lines {
            diagnostics.push(Diagnostic::warning(format!("{name}:{line}: The line is ignored: it is not NAME=value")));
        }
        Some(variables)
    }
}
