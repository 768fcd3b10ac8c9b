//! Builds a project's code into the modules that the runtime loads.
use crate::*;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, path::PathBuf};

#[derive(Clone, Debug)]
pub struct Bundle {
    /// The name of the entry module.
    pub main: String,
    pub modules: Vec<Module>,
    pub warnings: Diagnostics,
    pub watch: Watch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// Relative and slash-separated. Imports are relative to the importing module's name.
    pub name: String,
    pub kind: ModuleKind,
    pub contents: Vec<u8>,
    /// As JSON.
    pub source_map: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModuleKind {
    Esm,
    CommonJs,
    Text,
    Data,
    Wasm,
    Json,
}

/// The absolute paths whose change calls for a new [`bundle`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Watch {
    /// Files, present or not.
    pub files: BTreeSet<PathBuf>,
    /// Folders, with everything below them.
    pub folders: BTreeSet<PathBuf>,
}

impl Watch {
    /// Whether a change to `path` calls for a new [`bundle`].
    pub fn covers(&self, path: &std::path::Path) -> bool {
        self.files.contains(path) || self.folders.iter().any(|folder| path.starts_with(folder))
    }
}

/// Why a build failed, and what to watch for the fix.
#[derive(Clone, Debug)]
pub struct BundleFailure {
    pub diagnostics: Diagnostics,
    pub watch: Watch,
}

pub fn bundle(project: &Project) -> Result<Bundle, BundleFailure> {
    let watch = Watch { files: [project.main.clone()].into(), ..Watch::default() };
    let fail = |cause: String| BundleFailure { diagnostics: Diagnostic::error(cause).into(), watch: watch.clone() };
    let output = esbuild::executable::path()
        .and_then(|path| {
            std::process::Command::new(path)
                .args(["--bundle", "--format=esm", "--target=es2024", "--keep-names"])
                .args(["--conditions=workerd,worker,browser", "--external:cloudflare:*", "--external:node:*"])
                .arg(&project.main)
                .output()
        })
        .map_err(|error| fail(error.to_string()))?;
    if !output.status.success() {
        return Err(fail(String::from_utf8_lossy(&output.stderr).into()));
    }
    let main = Module { name: "index.js".into(), kind: ModuleKind::Esm, contents: output.stdout, source_map: None };
    Ok(Bundle { main: main.name.clone(), modules: vec![main], warnings: Diagnostics::default(), watch })
}
