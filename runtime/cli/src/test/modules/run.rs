//! One run over the test modules, several files at a time. In watch mode, a file runs again only if its code changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use wrangler_compat::Watch;

use super::build::{Base, hash_of};
use super::execute::{Settings, execute};
use super::find::{self, Style};
use super::project::{Source, nearest_config};
use super::results::{Failure, FileResult, summary};
use super::{Flags, junit};
use crate::output::Problem;

pub struct Runner<'a> {
    flags: Flags,
    settings: Settings,
    cwd: PathBuf,
    scratch: &'a Path,
    junit: Option<&'a Path>,
    previous: Vec<FileResult>,
    shown_warnings: Mutex<BTreeSet<String>>,
}

pub struct Outcome {
    pub has_passed: bool,
    /// Whether it differs from the run before.
    pub is_news: bool,
}

struct Job {
    base: Arc<Base>,
    /// False for a `main` that is only looked into.
    needs_tests: bool,
}

impl<'a> Runner<'a> {
    pub fn new(flags: Flags, cwd: PathBuf, scratch: &'a Path, seed: Option<u64>, junit: Option<&'a Path>) -> Self {
        let timeout = Some(Duration::from_millis(flags.timeout_ms.into())).filter(|time| !time.is_zero());
        let settings = Settings { pattern: flags.pattern.clone(), timeout, seed };
        Self { flags, settings, cwd, scratch, junit, previous: Vec::new(), shown_warnings: Mutex::default() }
    }

    /// Adds what it reads to `watch`.
    pub fn run(&mut self, watch: &mut Watch) -> Result<Outcome, Problem> {
        let started = Instant::now();
        let jobs = self.plan(watch).inspect_err(|_| self.previous.clear())?;
        let threads = self.flags.max_workers.or(thread::available_parallelism().ok()).map_or(1, usize::from);
        let (queue, finished) = (Mutex::new(jobs.iter()), Mutex::new((Vec::new(), watch)));
        let take = || queue.lock().next();
        thread::scope(|scope| {
            for _ in 0..threads.min(jobs.len()) {
                scope.spawn(|| {
                    while let Some((file, job)) = take() {
                        let mut inputs = Watch::default();
                        let result = self.run_file(file, job, &mut inputs);
                        let (results, watch) = &mut *finished.lock();
                        results.push(result);
                        watch.files.append(&mut inputs.files);
                    }
                });
            }
        });
        let (mut results, _) = finished.into_inner();
        results.sort_by(|one, other| one.name.cmp(&other.name));
        let fingerprints = |results: &[FileResult]| Vec::from_iter(results.iter().map(|it| it.fingerprint));
        let is_news = self.previous.is_empty() || fingerprints(&results) != fingerprints(&self.previous);
        self.previous = results.clone();

        results.retain(|file| file.failure.is_some() || file.tests.len() + file.skipped.len() > 0);
        if let Some(path) = self.junit.filter(|_| is_news) {
            junit::write(path, &results)?;
        }
        if results.iter().all(|file| file.failure.is_none() && file.tests.is_empty()) {
            return Err(self.no_tests(!results.is_empty()));
        }
        let has_passed = results.iter().all(|file| file.failure.is_none() && file.failures() == 0);
        if is_news {
            tracing::info!(target: "verbatim", "{}", summary(&results, started.elapsed()));
            self.settings.seed.inspect(|seed| tracing::info!("Replay this order with --shuffle={seed}"));
        }
        Ok(Outcome { has_passed, is_news })
    }

    fn no_tests(&self, has_skipped: bool) -> Problem {
        let filters = Vec::from_iter(self.flags.filters.iter().map(|it| format!("\"{}\"", it.display())));
        let scope = if filters.is_empty() { String::new() } else { format!(" for {}", filters.join(" or ")) };
        Problem::new(match &self.flags.pattern {
            Some(pattern) if has_skipped => format!("No test's name matches /{pattern}/."),
            _ => format!(
                "No tests found{scope}. They are Vitest's, or exports with a test() method, in the Worker's main \
                 module or in files named {}.",
                find::NAMES
            ),
        })
    }

    fn warn_once(&self, warning: String) {
        if !warning.is_empty() && self.shown_warnings.lock().insert(warning.clone()) {
            tracing::warn!(target: "verbatim", "{}", warning.trim_end());
        }
    }

    fn shown(&self, file: &Path) -> String {
        file.strip_prefix(&self.cwd).unwrap_or(file).display().to_string()
    }

    fn source_for(&self, folder: &Path) -> Source {
        let Flags { config, env, compatibility_date, compatibility_flags, .. } = &self.flags;
        let given = Vec::from_iter(config.iter().map(|config| self.cwd.join(config)));
        let overrides: [(&str, Value); _] = [
            ("compatibility_date", compatibility_date.clone().into()),
            ("compatibility_flags", compatibility_flags.clone().into()),
        ];
        Source {
            cwd: self.cwd.clone(),
            configs: if given.is_empty() { nearest_config(folder).into_iter().collect() } else { given },
            environment: env.clone(),
            overrides: overrides
                .into_iter()
                .filter(|(_, it)| !it.is_null())
                .map(|(key, it)| (key.into(), it))
                .collect(),
        }
    }

    fn plan(&self, watch: &mut Watch) -> Result<BTreeMap<PathBuf, Job>, Problem> {
        let (named, parts): (Vec<_>, Vec<_>) = self.flags.filters.iter().partition(|filter| filter.is_file());
        let searches = named.is_empty() || !parts.is_empty();
        let is_chosen = |file: &Path| parts.is_empty() || parts.iter().any(|part| find::matches(part, file, &self.cwd));
        let mut files = named.iter().map(|file| file.canonicalize()).collect::<Result<Vec<_>, _>>()?;
        let found = if searches { find::test_files(&self.cwd) } else { Vec::new() };
        for file in found.into_iter().filter(|file| is_chosen(file)) {
            match find::style_of(&file) {
                Style::Module => files.push(file),
                Style::Vitest => {}
                Style::Other => self.warn_once(format!("{} is left out: it exports nothing.", self.shown(&file))),
            }
        }

        let mut bases = BTreeMap::new();
        let mut base_for = |folder: &Path| {
            let source = self.source_for(folder);
            let configs = source.configs.clone();
            if !bases.contains_key(&configs) {
                let base = Base::new(source, watch)?;
                self.warn_once(base.warnings());
                bases.insert(configs.clone(), Arc::new(base));
            }
            Ok::<_, Problem>(bases[&configs].clone())
        };
        let mut jobs = BTreeMap::new();
        if searches {
            let base = base_for(&self.cwd)?;
            let main = base.main().filter(|main| is_chosen(main)).map(|it| it.canonicalize().unwrap_or(it.into()));
            jobs.extend(main.map(|main| (main, Job { base, needs_tests: false })));
        }
        for file in files {
            let base = base_for(file.parent().unwrap_or(&self.cwd))?;
            jobs.insert(file, Job { base, needs_tests: true });
        }
        Ok(jobs)
    }

    fn run_file(&self, file: &Path, job: &Job, watch: &mut Watch) -> FileResult {
        let name = self.shown(file);
        let built = job.base.build(file, self.scratch, watch);
        let code = built.as_ref().map_or_else(|problem| hash_of(problem.plain_text()), |built| built.fingerprint);
        let fingerprint = hash_of((&name, code));
        if let Some(same) = self.previous.iter().find(|before| before.fingerprint == fingerprint) {
            return same.clone();
        }
        let mut result = FileResult { name, fingerprint, ..FileResult::default() };
        let executed = built.and_then(|built| {
            self.warn_once(built.warnings.clone());
            Ok(execute(&built, &self.settings, &mut result)?)
        });
        if let Err(problem) = executed {
            result.failure = Some(Failure::plain(problem.plain_text()));
        } else if job.needs_tests && result.failure.is_none() && result.tests.len() + result.skipped.len() == 0 {
            result.failure = Some(Failure::plain("None of its exports has a test() method."));
        }
        if result.failure.is_some() || !result.tests.is_empty() {
            tracing::info!(target: "verbatim", "{result}");
        }
        result
    }
}
