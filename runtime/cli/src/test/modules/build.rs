//! Bundles a test module together with the Worker's `main`, so that the two share their imports.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde_json::Value;
use wrangler_compat::{Bundle, BundleFailure, Project, SourceMapper, Watch};

use super::project::{SavedModule, Setup, Source};
use crate::dev::projects::Projects;
use crate::output::Problem;
use crate::test::children;

/// What the test modules of one configuration share.
pub struct Base {
    source: Source,
    projects: Projects,
    /// Of each Worker but the first.
    others: Vec<Bundle>,
}

pub struct Built {
    pub setup: Setup,
    /// Where its hosts may write.
    pub folder: PathBuf,
    /// What the paths in its traces start from.
    pub root: PathBuf,
    pub mapper: SourceMapper,
    pub warnings: String,
    /// Differs if anything that the tests run does.
    pub fingerprint: u64,
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn bundle(project: &Project, watch: &mut Watch) -> Result<Bundle, Problem> {
    let built = wrangler_compat::bundle(project);
    let inputs = built.as_ref().map_or_else(|failure| &failure.watch, |bundle| &bundle.watch);
    watch.files.extend(inputs.files.iter().cloned());
    watch.folders.extend(inputs.folders.iter().cloned());
    built.map_err(|BundleFailure { diagnostics, .. }| diagnostics.into())
}

impl Base {
    pub fn new(source: Source, watch: &mut Watch) -> Result<Self, Problem> {
        watch.files.extend(source.configs.iter().cloned());
        let projects = source.load()?;
        watch.files.extend(projects.config_files());
        if projects.all[0].build.has_command() {
            bundle(&projects.all[0], watch)?;
        }
        let others = projects.all[1..].iter().map(|project| bundle(project, watch)).collect::<Result<_, _>>()?;
        Ok(Self { source, projects, others })
    }

    pub fn main(&self) -> Option<&Path> {
        let Project { build, manifest, .. } = &self.projects.all[0];
        Some(build.main.as_path()).filter(|main| *main != manifest.root)
    }

    pub fn warnings(&self) -> String {
        self.projects.warnings.render(true)
    }

    pub fn build(&self, file: &Path, scratch: &Path, watch: &mut Watch) -> Result<Built, Problem> {
        let folder = scratch.join(format!("{:x}", hash_of(file)));
        let entry = folder.join("entry.js");
        let quoted = |path: &Path| Value::from(path.to_string_lossy());
        let (main, tests) = (quoted(self.main().unwrap_or(file)), quoted(file));
        // js-api/src/testing/modules.ts takes it apart.
        let text = format!("export * as main from {main};\nexport * as tests from {tests};\n");
        children::unless_interrupted(|| std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&entry, text)))?;

        let mut project = self.projects.all[0].clone();
        let has_command = project.build.has_command();
        project.manifest.assets = None;
        project.build.main = self.main().unwrap_or(file).to_owned();
        project.build.use_test_entry(entry.clone());
        let mut inputs = Watch::default();
        let own = bundle(&project, &mut inputs);
        // What a build command writes would never settle. Its own `watch_dir` is followed.
        watch.files.extend(inputs.files.into_iter().filter(|input| !has_command && *input != entry));
        watch.files.insert(file.to_owned());
        let own = own?;

        let all = || [&own].into_iter().chain(&self.others);
        let mut bundles = Vec::new();
        for (place, bundle) in all().enumerate() {
            let mut saved = Vec::new();
            for (index, module) in bundle.modules.iter().enumerate() {
                let file = folder.join(format!("module-{place}-{index}"));
                children::unless_interrupted(|| std::fs::write(&file, &module.contents))?;
                let (name, source_map) = (module.name.clone(), module.source_map.clone());
                saved.push(SavedModule { name, kind: module.kind, file, source_map });
            }
            bundles.push(saved);
        }
        let manifests = Vec::from_iter(self.projects.all.iter().map(|it| serde_json::to_string(&it.manifest).ok()));
        let contents = Vec::from_iter(all().flat_map(|bundle| &bundle.modules).map(|module| &module.contents));
        let add = |mapper: SourceMapper, (project, bundle): (&Project, _)| {
            mapper.with(&format!("{}/", project.manifest.name), bundle)
        };
        Ok(Built {
            fingerprint: hash_of((manifests, contents)),
            mapper: self.projects.all[1..].iter().zip(&self.others).fold(SourceMapper::new(&own), add),
            warnings: own.warnings.render(true),
            setup: Setup { source: self.source.clone(), bundles },
            root: project.manifest.root,
            folder,
        })
    }
}
