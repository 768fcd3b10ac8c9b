//! The secrets of a Worker in production. Each comes from a source that was named, and no diagnostic quotes one.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::secrets::{SecretFiles, Variables};
use crate::{Binding, BindingKind, Diagnostic, Diagnostics, Manifest, files};

/// Later fields win.
#[derive(Clone, Debug, Default)]
pub struct SecretSources {
    /// In `.env` syntax, relative to the manifest's root.
    pub env_files: Vec<PathBuf>,
    /// Each file in these is a secret of its name.
    pub folders: Vec<PathBuf>,
    /// Variables of the process to take, besides the manifest's required secrets.
    pub variables: Vec<String>,
    pub vars: Vec<(String, String)>,
}

impl SecretSources {
    /// Adds the secrets to the manifest's bindings, in place of vars of the same names. Returns the warnings.
    pub fn add_to(&self, manifest: &mut Manifest) -> Result<Diagnostics, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let mut secrets = Variables::new();
        if !self.env_files.is_empty() {
            let files = SecretFiles { folder: &manifest.root, environment: None, named: &self.env_files };
            secrets = files.read_named(&mut diagnostics);
        }
        for folder in &self.folders {
            if let Err(cause) = read_folder(folder, &mut secrets) {
                diagnostics
                    .push(Diagnostic::error(format!("Cannot read the secrets in {}: {cause}", folder.display())));
            }
        }
        let expected: indexmap::IndexSet<_> = manifest.required_secrets.iter().chain(&self.variables).collect();
        secrets.extend(expected.iter().filter_map(|name| Some((name.to_string(), env::var(name).ok()?))));
        secrets.extend(self.vars.iter().cloned());
        for name in expected.into_iter().filter(|name| !secrets.contains_key(*name)) {
            diagnostics
                .push(Diagnostic::error(format!("The secret {name} is not set")))
                .with_help("Set it in the environment, or in a file given by --env-file or --secrets-dir.");
        }

        for (name, value) in secrets {
            let kind = BindingKind::Var { value: value.into(), secret: true };
            match manifest.bindings.iter_mut().find(|binding| binding.name == name) {
                None => manifest.bindings.push(Binding { name, kind }),
                Some(Binding { kind: var @ BindingKind::Var { .. }, .. }) => *var = kind,
                Some(_) => {
                    _ = diagnostics.push(Diagnostic::error(format!("The secret {name} has the name of a binding")))
                }
            }
        }
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(diagnostics) }
    }
}

fn read_folder(folder: &Path, secrets: &mut Variables) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Kubernetes keeps its own links and folders among the secrets, under names that begin with dots.
        if name.starts_with('.') || path.is_dir() {
            continue;
        }
        let text = files::read_text(&path).map_err(|cause| io::Error::other(format!("{name}: {cause}")))?;
        let value = text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text);
        secrets.insert(name.into(), value.into());
    }
    Ok(())
}
