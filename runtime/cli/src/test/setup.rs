//! From what the driver says of a project's Workers to what a test host deploys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use wrangler_compat::{Bundle, Module, ModuleKind, Project, TestWorker};

use crate::code::Worker;
use crate::output::Problem;
use crate::version;

/// What Vitest needs of Node.js. Cloudflare's plugin turns on the same.
const FEATURES: [&str; 6] = [
    "nodejs_tty_module",
    "nodejs_fs_module",
    "nodejs_http_modules",
    "nodejs_perf_hooks_module",
    "nodejs_v8_module",
    "nodejs_process_v2",
];

/// `Setup` in test-driver/src/setup.ts.
#[derive(Deserialize)]
pub struct Setup {
    /// The Worker under test comes first.
    workers: Vec<WorkerSetup>,
}

#[derive(Deserialize)]
struct WorkerSetup {
    #[serde(flatten)]
    settings: TestWorker,
    /// The main module comes first, except for the Worker under test, which gets its own from Vitest.
    modules: Vec<ModuleSetup>,
}

#[derive(Deserialize)]
struct ModuleSetup {
    name: String,
    kind: ModuleKind,
    contents: Contents,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Contents {
    Path(PathBuf),
    Text(String),
    Bytes(Vec<u8>),
}

/// `Started` there: what Vite needs in order to build the Worker under test.
#[derive(Serialize)]
pub struct Started {
    main: Option<PathBuf>,
    define: BTreeMap<String, String>,
    rules: Vec<(ModuleKind, Vec<String>)>,
    warnings: String,
    /// The files, present or not, that the configurations were read from.
    watch: Vec<PathBuf>,
}

impl Setup {
    pub fn into_workers(self, state_folder: &Path) -> Result<(Vec<Worker>, Started), Problem> {
        let (settings, modules): (Vec<_>, Vec<_>) =
            self.workers.into_iter().map(|it| (it.settings, it.modules)).unzip();
        let (mut projects, warnings) = wrangler_compat::load_for_tests(&settings)?;
        let watch = projects.iter().flat_map(|project| project.watch.clone()).collect();
        let Project { manifest, build, .. } =
            projects.first_mut().ok_or_else(|| Problem::new("There is no Worker."))?;
        allow_vitest(&mut manifest.compatibility_flags);
        let started = Started {
            main: Some(build.main.clone()).filter(|main| *main != manifest.root),
            rules: build.rules_in_force().collect(),
            define: build.define.clone().into_iter().collect(),
            warnings: warnings.render(true),
            watch,
        };
        let mut workers = Vec::new();
        for (Project { manifest, .. }, modules) in projects.into_iter().zip(modules) {
            let mut bundle = Bundle::empty();
            if let Some(main) = modules.first().filter(|_| !workers.is_empty()) {
                (bundle.main, bundle.modules) = (main.name.clone(), Vec::new());
            }
            for module in modules {
                bundle.modules.push(module.read()?);
            }
            workers.push(version::stamp(Worker::new(manifest, bundle, state_folder)?, version::random_id)?);
        }
        Ok((workers, started))
    }
}

impl ModuleSetup {
    fn read(self) -> Result<Module, Problem> {
        let contents = match self.contents {
            Contents::Path(path) => std::fs::read(&path)
                .map_err(|cause| Problem::new(format!("Cannot read {}: {cause}", path.display())))?,
            Contents::Text(text) => text.into_bytes(),
            Contents::Bytes(bytes) => bytes,
        };
        Ok(Module { name: self.name, kind: self.kind, contents, source_map: None, file: None })
    }
}

fn allow_vitest(flags: &mut Vec<String>) {
    let refusals = FEATURES.map(|feature| format!("disable_{feature}"));
    flags.retain(|flag| flag != "no_nodejs_compat_v2" && !refusals.contains(flag));
    for flag in FEATURES.map(|feature| format!("enable_{feature}")).into_iter().chain(["nodejs_compat_v2".into()]) {
        if !flags.contains(&flag) {
            flags.push(flag);
        }
    }
}
