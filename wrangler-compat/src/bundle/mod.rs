//! Builds a project's code into the modules that the runtime loads, with the settings that Wrangler gives esbuild.

mod imports;
mod messages;
mod node;
mod rules;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs::File,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
pub use watch::Watch;

use self::{
    imports::Imports,
    node::NodeCompat,
    rules::{Collected, GlobSubject, Matcher},
};
use crate::{BindingKind, Diagnostic, Diagnostics, Project, Topic, config::BuildCommand, esbuild, files};

#[derive(Clone, Debug)]
pub struct Bundle {
    /// The name of the entry module.
    pub main: String,
    /// The entry module comes first.
    pub modules: Vec<Module>,
    pub warnings: Diagnostics,
    pub watch: Watch,
    /// The file that it was read from, and where the rest of that starts.
    pub appendix: Option<(Arc<File>, u64)>,
}

impl Bundle {
    /// For a Worker whose code comes from elsewhere.
    pub fn empty() -> Self {
        let main = Module {
            name: "index.js".into(),
            kind: ModuleKind::Esm,
            contents: Vec::new(),
            source_map: None,
            file: None,
        };
        let (warnings, watch) = Default::default();
        Self { main: main.name.clone(), modules: vec![main], warnings, watch, appendix: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// Relative and slash-separated. Imports are relative to the importing module's name.
    pub name: String,
    pub kind: ModuleKind,
    pub contents: Vec<u8>,
    /// As JSON.
    pub source_map: Option<String>,
    /// Where it was read from, if it is a file of the project as it stands.
    pub file: Option<PathBuf>,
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

impl ModuleKind {
    fn is_javascript(self) -> bool {
        matches!(self, Self::Esm | Self::CommonJs)
    }
}

/// Why a build failed, and what to watch for the fix.
#[derive(Clone, Debug)]
pub struct BundleFailure {
    pub diagnostics: Diagnostics,
    pub watch: Watch,
}

/// Runs the project's `build.command`, if it has one, and bundles its code.
pub fn bundle(project: &Project) -> Result<Bundle, BundleFailure> {
    let mut build = Build { project, diagnostics: Diagnostics::default(), files: BTreeSet::new() };
    let modules = build.run().unwrap_or_else(|cause| {
        build.diagnostics.push(Diagnostic::error(cause.to_string()));
        None
    });
    let Build { diagnostics, files, .. } = build;
    let watch = Watch::new(project, files, diagnostics.has_errors());
    match modules.filter(|_| !diagnostics.has_errors()) {
        Some(modules) => {
            Ok(Bundle { main: modules[0].name.clone(), modules, warnings: diagnostics, watch, appendix: None })
        }
        None => Err(BundleFailure { diagnostics, watch }),
    }
}

struct Build<'a> {
    project: &'a Project,
    diagnostics: Diagnostics,
    files: BTreeSet<PathBuf>,
}

impl Build<'_> {
    /// The modules, or nothing once the reason is among the diagnostics.
    fn run(&mut self) -> io::Result<Option<Vec<Module>>> {
        let project @ Project { build, manifest, .. } = self.project;
        if let Some(command) = &build.command {
            run_command(command)?;
        }
        if let Some(assets) = &manifest.assets {
            if build.checks_declarations {
                assets
                    .require_directory(&manifest.home)
                    .inspect_err(|_| _ = self.files.insert(assets.directory.clone()))?;
            }
            if !assets.has_worker {
                return Ok(self.without_code());
            }
        }
        if !build.main.is_file() {
            let after = if build.command.is_some() { " after the build command ran" } else { "" };
            self.report_at_main(Diagnostic::error(format!(
                "The entry point {} is not a file{after}",
                self.shown_main()
            )));
            return Ok(None);
        }

        let name = if build.no_bundle { build.main.clone() } else { build.main.with_extension("js") };
        let name = name.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut imports = Imports {
            project,
            rules: Matcher::new(&build.rules, GlobSubject::Specifier).map_err(io::Error::other)?,
            node: NodeCompat::of(manifest),
            collected: Collected::new(project, &name),
            files: &mut self.files,
            missing_built_ins: BTreeMap::new(),
        };
        if build.find_additional_modules {
            imports.collected.find_additional()?;
        }
        // Without bundling, esbuild only checks the entry point and lists its exports.
        let entry = build.test_entry.as_ref().unwrap_or(&build.main);
        let mut output = esbuild::build(&manifest.root, entry, &flags(project, &name), &mut imports)
            .map_err(|cause| io::Error::other(format!("Cannot run esbuild: {cause}")))?;
        if build.no_bundle {
            // They concern a translation that is thrown away, and often code that a build tool wrote.
            output.warnings.clear();
        }
        messages::report(&output, &manifest.root, imports.node, &mut self.diagnostics);
        for (module, importer) in &imports.missing_built_ins {
            let importer = files::shown(importer, &manifest.root);
            let warning =
                Diagnostic::warning(format!("{importer} imports \"{module}\", but Node.js compatibility is off"));
            self.diagnostics.push(warning).about(Topic::NodeIsOff).with_help(messages::ENABLE_NODE);
        }
        if !output.errors.is_empty() {
            self.files.extend(messages::missing_files(&output, &manifest.root));
            return Ok(None);
        }

        let others = imports.collected.into_modules();
        let exports = exports(&output.metafile)?;
        let main = if build.no_bundle {
            rules::read_module(name, ModuleKind::Esm, &build.main)?
        } else {
            bundled_module(name, output.output_files)
        };
        self.check_exports(&exports);
        Ok(Some([main].into_iter().chain(others).collect()))
    }

    /// The assets answer every request, so the one module only has to load.
    fn without_code(&mut self) -> Option<Vec<Module>> {
        if let Some(class) = self.project.manifest.classes.first() {
            let cause = format!("The Durable Object class {} needs a \"main\" that exports it", class.name);
            self.report_at_main(Diagnostic::error(cause));
            return None;
        }
        let contents = b"export default {};".to_vec();
        Some(vec![Module { name: "index.js".into(), kind: ModuleKind::Esm, contents, source_map: None, file: None }])
    }

    fn check_exports(&mut self, exports: &BTreeSet<String>) {
        let Project { build, manifest, .. } = self.project;
        let main = self.shown_main();
        let listens_for_fetch = || {
            let code = std::fs::read_to_string(&build.main).unwrap_or_default();
            code.contains("addEventListener(\"fetch\"") || code.contains("addEventListener('fetch'")
        };
        if exports.is_empty() || (!exports.contains("default") && listens_for_fetch()) {
            let cause = format!("{main} has no default export, and the service-worker format is not supported");
            self.report_at_main(Diagnostic::error(cause))
                .with_help("Write export default { fetch(request, env, ctx) { ... } } in place of addEventListener.");
            return;
        }
        // An unbundled `export *` hides names.
        if build.no_bundle || !build.checks_declarations {
            return;
        }
        for class in manifest.classes.iter().map(|class| &class.name).filter(|class| !exports.contains(*class)) {
            let kind = BindingKind::DurableObject { class: class.clone(), worker: None };
            let cause = format!("{main} does not export the Durable Object class {class}");
            if manifest.bindings.iter().any(|binding| binding.kind == kind) {
                self.report_at_main(Diagnostic::error(cause)).with_help(format!("Add export {{ {class} }} to it."));
            } else {
                self.report_at_main(Diagnostic::warning(cause)).with_help("Export it, or delete it in a migration.");
            }
        }
        for binding in &manifest.bindings {
            if let BindingKind::Service { worker: None, entrypoint: Some(entrypoint), .. } = &binding.kind
                && !exports.contains(entrypoint)
            {
                let cause =
                    format!("{main} does not export {entrypoint}, the entrypoint of the binding {}", binding.name);
                self.report_at_main(Diagnostic::error(cause));
            }
        }
    }

    fn shown_main(&self) -> String {
        files::shown(&self.project.build.main, &self.project.manifest.root)
    }

    fn report_at_main(&mut self, diagnostic: Diagnostic) -> &mut Diagnostic {
        let (source, bytes) = &self.project.build.main_place;
        self.diagnostics.push(diagnostic.at(source, bytes.clone()))
    }
}

fn run_command(BuildCommand { line, cwd, variables, .. }: &BuildCommand) -> io::Result<()> {
    let status = Command::new("/bin/sh")
        .args(["-c", line])
        .current_dir(cwd)
        .envs(variables)
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status()
        .map_err(|cause| io::Error::other(format!("Cannot run the build command in {}: {cause}", cwd.display())))?;
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("The build command `{line}` failed ({status})")))
    }
}

fn flags(Project { build, manifest, .. }: &Project, output_name: &str) -> Vec<String> {
    let mut flags = Vec::from(
        [
            "--log-level=silent",
            "--log-limit=0",
            "--metafile",
            "--format=esm",
            "--target=es2024",
            "--supported:import-source=true",
            "--supported:using=true",
            "--loader:.js=jsx",
            "--loader:.mjs=jsx",
            "--loader:.cjs=jsx",
        ]
        .map(str::to_owned),
    );
    // Nothing is written there. The place makes the source map's paths relative to the project.
    flags.push(format!("--outfile={output_name}"));
    flags.extend(build.tsconfig.iter().map(|path| format!("--tsconfig={}", path.display())));
    if build.no_bundle {
        return flags;
    }

    flags.extend(["--bundle", "--sourcemap=external", "--sources-content=false"].map(str::to_owned));
    flags.extend([
        format!("--conditions={}", build.conditions),
        format!("--keep-names={}", build.keep_names),
        format!("--minify={}", build.minify),
        format!("--jsx-factory={}", build.jsx_factory),
        format!("--jsx-fragment={}", build.jsx_fragment),
    ]);
    flags.extend(build.platform.iter().map(|platform| format!("--platform={platform}")));

    let has = |flag| manifest.has_flag(flag);
    if has("global_navigator") || (manifest.compatibility_date.as_str() >= "2022-03-21" && !has("no_global_navigator"))
    {
        flags.push("--define:navigator.userAgent=\"Cloudflare-Workers\"".to_owned());
    }
    let node_env = serde_json::Value::from(build.node_env.as_str());
    flags
        .extend(["", "global.", "globalThis."].map(|owner| format!("--define:{owner}process.env.NODE_ENV={node_env}")));
    flags.extend(build.define.iter().map(|(name, value)| format!("--define:{name}={value}")));
    flags
}

/// Picks the code and its map from esbuild's files. Any others are style sheets, which a Worker cannot load.
fn bundled_module(name: String, mut outputs: Vec<esbuild::OutputFile>) -> Module {
    let mut take = |name: &str| {
        let output = outputs.iter_mut().find(|output| output.path.ends_with(Path::new(name)))?;
        Some(std::mem::take(&mut output.contents))
    };
    let (contents, source_map) = (take(&name).unwrap_or_default().into_bytes(), take(&format!("{name}.map")));
    Module { name, kind: ModuleKind::Esm, contents, source_map, file: None }
}

/// The names that the entry point exports.
fn exports(metafile: &str) -> io::Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Metafile {
        outputs: HashMap<String, Output>,
    }
    #[derive(Deserialize)]
    struct Output {
        #[serde(default)]
        exports: Vec<String>,
    }
    let metafile: Metafile = serde_json::from_str(metafile)?;
    Ok(metafile.outputs.into_values().flat_map(|output| output.exports).collect())
}
