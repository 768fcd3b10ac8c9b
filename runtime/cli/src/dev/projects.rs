//! The projects that one `dev` runs, read and built together.

use std::path::PathBuf;

use wrangler_compat::{Bundle, Diagnostics, LoadOptions, Project, Watch};

pub struct Projects {
    /// Never empty.
    pub all: Vec<Project>,
    pub warnings: Diagnostics,
}

pub struct Built {
    /// What the builds depend on, those that failed too.
    pub watch: Watch,
    pub bundles: Result<Vec<Bundle>, Diagnostics>,
}

impl Projects {
    pub fn load(options: &[LoadOptions]) -> Result<Self, Diagnostics> {
        let mut all = wrangler_compat::load_all(options)?;
        let link_warnings = wrangler_compat::link(all.iter_mut().map(|project| &mut project.manifest))?;
        let mut warnings = Diagnostics::default();
        for project in &mut all {
            warnings.extend(std::mem::take(&mut project.warnings));
        }
        warnings.extend(link_warnings);
        Ok(Self { all, warnings })
    }

    pub fn config_files(&self) -> Vec<PathBuf> {
        self.all.iter().flat_map(|project| project.watch.clone()).collect()
    }

    /// In Wrangler's order: the first Worker, and then all the others at once.
    pub fn bundle(&self) -> Built {
        let (mut watch, mut builds) = (Watch::default(), vec![wrangler_compat::bundle(&self.all[0])]);
        std::thread::scope(|scope| {
            let others = Vec::from_iter(self.all[1..].iter().map(|it| scope.spawn(|| wrangler_compat::bundle(it))));
            builds.extend(others.into_iter().map(|build| build.join().expect("a panic ends the process")));
        });
        for build in &builds {
            let inputs = build.as_ref().map_or_else(|failure| &failure.watch, |bundle| &bundle.watch);
            watch.files.extend(inputs.files.iter().cloned());
            watch.folders.extend(inputs.folders.iter().cloned());
        }
        Built { watch, bundles: builds.into_iter().map(|build| build.map_err(|failure| failure.diagnostics)).collect() }
    }
}
