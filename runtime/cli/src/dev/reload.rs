//! Puts each build of the project into service. One that fails is shown, and changes nothing for the running code.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use wrangler_compat::{LoadOptions, Watch};

use super::bindings;
use super::projects::{Built, Projects};
use super::watch::{Change, Watcher};
use crate::code::Worker;
use crate::host::Switch;
use crate::output::{self, DIM, Problem};
use crate::server::Server;
use crate::triggers;
use crate::version;

pub struct Reloader {
    options: Vec<LoadOptions>,
    server: Arc<Server>,
    root: PathBuf,
    state_folder: PathBuf,
    /// What the last configuration that could be read depends on, and what the last build does.
    config_files: Vec<PathBuf>,
    build_inputs: Watch,
    /// From reading the configuration to having the bundle.
    build_time: Range<SystemTime>,
    /// As last shown, so that a save of the code does not repeat them.
    config_warnings: String,
    last_problem: Option<Problem>,
    is_awaiting_output: bool,
    running: Vec<Worker>,
}

impl Reloader {
    pub fn new(
        options: Vec<LoadOptions>,
        server: Arc<Server>,
        state_folder: PathBuf,
        projects: &Projects,
        build_time: Range<SystemTime>,
    ) -> Self {
        Self {
            options,
            server,
            root: projects.all[0].manifest.home.clone(),
            state_folder,
            config_files: projects.config_files(),
            build_inputs: Watch::default(),
            build_time,
            config_warnings: projects.warnings.to_string(),
            last_problem: None,
            is_awaiting_output: false,
            running: Vec::new(),
        }
    }

    pub fn deploy(&mut self, projects: Projects, Built { watch, bundles }: Built) -> Result<(), Problem> {
        self.build_inputs = watch;
        let worker = |(project, bundle): (wrangler_compat::Project, _)| {
            Worker::new(project.manifest, bundle, &self.state_folder)
                .and_then(|it| version::stamp(it, version::random_id))
        };
        let workers = projects.all.into_iter().zip(bundles?).map(worker).collect::<Result<Vec<_>, _>>()?;
        for (place, Worker { manifest, bundle, .. }) in workers.iter().enumerate() {
            output::show_warnings(&bundle.warnings);
            if self.running.get(place).is_none_or(|before| before.manifest.bindings != manifest.bindings) {
                bindings::show(manifest);
            }
            if self.running.get(place).is_none_or(|before| before.manifest.triggers.crons.is_empty()) {
                triggers::explain_crons(manifest, place == 0);
            }
        }
        let address = |worker: &Worker| (worker.manifest.dev.ip.clone(), worker.manifest.dev.port);
        if self.running.first().is_some_and(|before| address(before) != address(&workers[0])) {
            tracing::warn!("A change of dev.ip or dev.port takes effect at the next start.");
        }

        self.server.deploy(&workers, Switch::AtOnce)?;
        self.running = workers;
        Ok(())
    }

    pub fn follow_changes(mut self) {
        let mut watcher = Watcher::new(self.root.clone(), self.state_folder.clone());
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

    /// A build tool empties its output folder before it fills it again.
    fn missing_output(&self) -> Option<PathBuf> {
        let generated = self.running.iter().map(|worker| &worker.manifest).filter(|it| it.root != it.home);
        let missing = generated.map(|manifest| &manifest.config_path).find(|file| !file.exists())?;
        Some(missing.strip_prefix(&self.root).unwrap_or(missing).to_owned())
    }

    fn reload(&mut self, change: Change) -> Result<(), Problem> {
        let started = SystemTime::now();
        self.build_time = started..started;
        let loaded = Projects::load(&self.options);
        if loaded.is_err()
            && let Some(file) = self.missing_output()
        {
            if !std::mem::replace(&mut self.is_awaiting_output, true) {
                tracing::info!("Waiting for {} to be built again", file.display());
            }
            return Ok(());
        }
        self.is_awaiting_output = false;
        let projects = loaded?;
        if std::mem::replace(&mut self.config_warnings, projects.warnings.to_string()) != self.config_warnings {
            output::show_warnings(&projects.warnings);
        }
        let built = projects.bundle();
        self.build_time.end = SystemTime::now();
        self.config_files = projects.config_files();
        // A reload resets every object, so a false alarm must not cause one.
        let is_running = |bundles: &Vec<wrangler_compat::Bundle>| {
            let new = projects.all.iter().zip(bundles).map(|(project, bundle)| (&project.manifest, &bundle.modules));
            new.eq(self.running.iter().map(|worker| (&worker.manifest, &worker.bundle.modules)))
        };
        if change == Change::Possible && self.last_problem.is_none() && built.bundles.as_ref().is_ok_and(is_running) {
            self.build_inputs = built.watch;
            return Ok(());
        }
        self.deploy(projects, built)?;
        tracing::info!(target: "verbatim", "Reloaded {DIM}({}ms){DIM:#}", started.elapsed().unwrap_or_default().as_millis());
        Ok(())
    }
}
