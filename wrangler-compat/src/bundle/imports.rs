//! Decides what each import means, in Wrangler's order: `alias`, `rules`, Node's modules, then `cloudflare:` ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use super::{
    ModuleKind,
    node::{self, NodeCompat},
    rules::{Collected, Matcher},
};
use crate::{
    Project,
    esbuild::{Import, Plugin, Resolution},
    files,
};

/// Supplied by the runtime, like the `cloudflare:` modules.
const RUNTIME_MODULES: [&str; 3] = ["solid:objects", "solid:test", "__STATIC_CONTENT_MANIFEST"];

pub struct Imports<'a> {
    pub project: &'a Project,
    pub rules: Matcher<'a>,
    pub node: NodeCompat,
    pub collected: Collected<'a>,
    /// Every file that the build read or looked for.
    pub files: &'a mut BTreeSet<PathBuf>,
    /// The `node:` modules that the flags do not provide, each with one of its importers.
    pub missing_built_ins: BTreeMap<String, PathBuf>,
}

impl Imports<'_> {
    fn resolve_by_rule(&mut self, import: &Import) -> Option<Resolution> {
        let specifier = without_query(&import.specifier);
        let Some(rule) = self.rules.matches(&import.specifier).min_by_key(|rule| rule.shadowed) else {
            return self.resolve_beside_main(specifier);
        };
        let beside = files::resolve(&import.resolve_dir, specifier);
        if let Some(name) = self.collected.name_of(&beside) {
            return Some(Resolution::External(format!("./{name}")));
        }
        let Some(kind) = self.data_kind(&import.specifier) else {
            return (rule.shadowed && !rule.kind.is_javascript()).then(|| {
                Resolution::Error(format!(
                    "The rule for \"{specifier}\" is switched off by an earlier rule of its type in \"rules\". \
                     Add \"fallthrough\": true to that rule."
                ))
            });
        };
        // A package's file is found even if the package's "exports" leave it out.
        let in_packages = import.resolve_dir.ancestors().map(|folder| folder.join("node_modules").join(specifier));
        let found = if specifier.starts_with(['.', '/']) {
            self.files.insert(beside.clone());
            Some(beside).filter(|file| file.is_file())
        } else {
            in_packages.into_iter().find(|file| file.is_file())
        };
        Some(match found {
            Some(file) => self.collect(specifier, file, kind),
            None => Resolution::LookUp { specifier: specifier.to_owned(), folder: import.resolve_dir.clone() },
        })
    }

    /// Wrangler lets a file beside the entry point be imported without `./`.
    fn resolve_beside_main(&mut self, specifier: &str) -> Option<Resolution> {
        let kind = self.data_kind(&format!("./{specifier}")).filter(|_| !specifier.contains('/'))?;
        let file = Some(self.project.build.main.with_file_name(specifier)).filter(|file| file.is_file())?;
        Some(self.collect(specifier, file, kind))
    }

    fn data_kind(&self, specifier: &str) -> Option<ModuleKind> {
        self.rules.matches(specifier).find(|rule| !rule.shadowed && !rule.kind.is_javascript()).map(|rule| rule.kind)
    }

    fn collect(&mut self, specifier: &str, file: PathBuf, kind: ModuleKind) -> Resolution {
        self.files.insert(file.clone());
        match self.collected.add_import(specifier, file, kind) {
            Ok(name) => Resolution::External(format!("./{name}")),
            Err(cause) => Resolution::Error(cause.to_string()),
        }
    }

    fn resolve_for_node(&mut self, import: &Import) -> Option<Resolution> {
        let specifier = &import.specifier;
        let prefixed = specifier.starts_with("node:");
        if self.node != NodeCompat::V2 {
            let provided = self.node == NodeCompat::V1
                || (self.node == NodeCompat::AsyncLocalStorage && specifier == "node:async_hooks");
            if prefixed && !provided {
                self.missing_built_ins.insert(specifier.clone(), import.importer.clone());
            }
            return prefixed.then(|| Resolution::External(specifier.clone()));
        }
        if !prefixed && !node::is_bare_built_in(specifier) {
            return node::package_replacement(specifier).map(|_| Resolution::Generated(specifier.clone()));
        }
        let name = if prefixed { specifier.clone() } else { format!("node:{specifier}") };
        Some(if import.kind == "require-call" { Resolution::Generated(name) } else { Resolution::External(name) })
    }
}

impl Plugin for Imports<'_> {
    fn filter(&self) -> String {
        let aliases = self.project.build.alias.keys().map(|name| format!("^{}$", regex_lite::escape(name)));
        let patterns = self.rules.patterns().chain(["^[^./]"]).map(str::to_owned).chain(aliases);
        patterns.collect::<Vec<_>>().join("|")
    }

    fn resolve(&mut self, import: &Import) -> Resolution {
        if import.kind == "entry-point" {
            return Resolution::Default;
        }
        if let Some(target) = self.project.build.alias.get(&import.specifier) {
            return Resolution::LookUp { specifier: target.clone(), folder: self.project.manifest.root.clone() };
        }
        self.resolve_by_rule(import).or_else(|| self.resolve_for_node(import)).unwrap_or_else(|| {
            let is_for_tests = self.project.build.test_entry.is_some() && import.specifier == "solid:test";
            if is_for_tests
                || import.specifier.starts_with("cloudflare:")
                || RUNTIME_MODULES.contains(&import.specifier.as_str())
            {
                Resolution::External(import.specifier.clone())
            } else {
                Resolution::Default
            }
        })
    }

    fn looked_up(&mut self, import: &Import, file: Option<PathBuf>) -> Resolution {
        let specifier = &import.specifier;
        if let Some(target) = self.project.build.alias.get(specifier) {
            let missing = || Resolution::Error(format!("Could not resolve \"{target}\", the alias of \"{specifier}\""));
            return file.map_or_else(missing, Resolution::File);
        }
        match (file, self.data_kind(specifier)) {
            (Some(file), Some(kind)) => self.collect(without_query(specifier), file, kind),
            _ => Resolution::Error(format!("Could not resolve \"{specifier}\"")),
        }
    }

    fn generate(&self, name: &str) -> String {
        node::package_replacement(name).map_or_else(|| node::required_built_in(name), str::to_owned)
    }

    fn reading(&mut self, file: PathBuf) {
        self.files.insert(file);
    }
}

fn without_query(specifier: &str) -> &str {
    specifier.split_once('?').map_or(specifier, |(path, _)| path)
}
