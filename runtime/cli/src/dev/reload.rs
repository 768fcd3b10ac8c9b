//! Puts each build of the project into service. One that fails is shown, and changes nothing for the running code.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use wrangler_compat::{Bundle, BundleFailure, LoadOptions, Manifest, Module, Project, Watch};

use super::bindings;
use super::watch::{Change, Watcher};
use crate::host::Switch;
use crate::output::{self, DIM, Problem};
use crate::server::Server;

pub struct Reloader {
    options: LoadOptions,
    server: Arc<Server>,
    root: PathBuf,
    /// What the last configuration that could be read depends on, and what the last build does.
    config_files: Vec<PathBuf>,
    build_inputs: Watch,
    /// From reading the configuration to having the bundle.
    build_time: Range<SystemTime>,
    /// As last shown, so that a save of the code does not repeat them.
    config_warnings: String,
    last_problem: Option<Problem>,
    running: Option<(Manifest, Vec<Module>)>,
}

impl Reloader {
    pub fn new(options: LoadOptions, server: Arc<Server>, project: &Project, build_time: Range<SystemTime>) -> Self {
        Self {
            options,
            server,
            root: project.manifest.root.clone(),
            config_files: project.watch.clone(),
            build_inputs: Watch::default(),
            build_time,
            config_warnings: project.warnings.to_string(),
            last_problem: None,
            running: None,
        }
    }

    pub fn deploy(&mut self, manifest: Manifest, built: Result<Bundle, BundleFailure>) -> Result<(), Problem> {
        let bundle = built.map_err(|failure| {
            self.build_inputs = failure.watch;
            failure.diagnostics
        })?;
        self.build_inputs = bundle.watch.clone();
        output::show_warnings(&bundle.warnings);
        let before = self.running.as_ref().map(|(manifest, _)| manifest);
        if before.is_none_or(|before| before.bindings != manifest.bindings) {
            bindings::show(&manifest);
        }
        if before.is_some_and(|before| before.dev != manifest.dev) {
            tracing::warn!("A change of dev.ip or dev.port takes effect at the next start.");
        }

        self.server.deploy(&manifest, &bundle, Switch::AtOnce)?;
        self.running = Some((manifest, bundle.modules));
        Ok(())
    }

    pub fn follow_changes(mut self, state_folder: PathBuf) {
        let mut watcher = Watcher::new(self.root.clone(), state_folder);
        loop {
            let mut watch = self.build_inputs.clone();
            watch.files.extend(self.config_files.iter().cloned());
            let change = watcher.wait_for_change(&watch, &self.build_time);
            if self.server.host.is_stopping() {
                return;
            }
            let problem = self.reload(change).err();
            // Repeating it for any change would loop when our output goes to a file in a watched folder.
            if let Some(problem) = &problem
                && (change == Change::Certain || Some(problem) != self.last_problem.as_ref())
            {
                problem.log();
                tracing::warn!("Still serving the last good code. Save again to retry.");
            }
            self.last_problem = problem;
        }
    }

    fn reload(&mut self, change: Change) -> Result<(), Problem> {
        let started = SystemTime::now();
        self.build_time = started..started;
        let project = wrangler_compat::load(&self.options)?;
        if std::mem::replace(&mut self.config_warnings, project.warnings.to_string()) != self.config_warnings {
            output::show_warnings(&project.warnings);
        }
        let built = wrangler_compat::bundle(&project);
        self.build_time.end = SystemTime::now();
        self.config_files = project.watch;
        // A reload resets every object, so a false alarm must not cause one.
        if let (Change::Possible, Ok(bundle), Some((manifest, modules))) = (change, &built, &self.running)
            && self.last_problem.is_none()
            && (manifest, modules) == (&project.manifest, &bundle.modules)
        {
            self.build_inputs = bundle.watch.clone();
            return Ok(());
        }
        self.deploy(project.manifest, built)?;
        tracing::info!(target: "verbatim", "Reloaded {DIM}({}ms){DIM:#}", started.elapsed().unwrap_or_default().as_millis());
        Ok(())
    }
}
