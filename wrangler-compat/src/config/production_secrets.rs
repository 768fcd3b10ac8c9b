//! The secrets of a Worker in production. Each comes from a source that was named, and no diagnostic quotes one.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::secrets::{SecretFiles, Variables};
use crate::{Binding, BindingKind, Diagnostic, Diagnostics, Manifest, Topic, files};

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
    /// Adds the secrets to the bindings, in place of vars of the same names. A secret that some Workers require goes to
    /// those alone, and any other to the first. Returns the warnings.
    pub fn add_to_all(&self, manifests: &mut [Manifest]) -> Result<Diagnostics, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let mut secrets = Variables::new();
        if !self.env_files.is_empty() {
            let files = SecretFiles { folder: &manifests[0].root, environment: None, named: &self.env_files };
            secrets = files.read_named(&mut diagnostics);
        }
        for folder in &self.folders {
            if let Err(cause) = read_folder(folder, &mut secrets) {
                diagnostics
                    .push(Diagnostic::error(format!("Cannot read the secrets in {}: {cause}", folder.display())));
            }
        }
        let named = manifests.iter().flat_map(|manifest| &manifest.required_secrets).chain(&self.variables);
        let expected: indexmap::IndexSet<_> = named.cloned().collect();
        secrets.extend(expected.iter().filter_map(|name| Some((name.clone(), env::var(name).ok()?))));
        secrets.extend(self.vars.iter().cloned());
        for name in expected.iter().filter(|name| !secrets.contains_key(*name)) {
            diagnostics
                .push(Diagnostic::error(format!("The secret {name} is not set")))
                .about(Topic::MissingSecret { name: name.clone() })
                .with_help("Set it in the environment, or in a file given by --env-file or --secrets-dir.");
        }

        let is_required = |manifest: &Manifest, name| manifest.required_secrets.contains(name);
        for (name, value) in &secrets {
            let is_claimed = manifests.iter().any(|it| is_required(it, name));
            let takes =
                |(index, manifest): &(usize, &mut Manifest)| is_required(manifest, name) || *index == 0 && !is_claimed;
            for (_, manifest) in manifests.iter_mut().enumerate().filter(takes) {
                let kind = BindingKind::Var { value: value.as_str().into(), secret: true };
                match manifest.bindings.iter_mut().find(|binding| binding.name == *name) {
                    None => manifest.bindings.push(Binding { name: name.clone(), kind }),
                    Some(Binding { kind: var @ BindingKind::Var { .. }, .. }) => *var = kind,
                    Some(_) => {
                        _ = diagnostics.push(Diagnostic::error(format!("The secret {name} has the name of a binding")))
                    }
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
