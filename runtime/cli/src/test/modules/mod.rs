//! Test modules as `workerd test` runs them: exports with a `test` method. Each file has a host and a state of its own.

mod build;
mod execute;
mod find;
mod junit;
mod project;
mod results;
mod run;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::Parser;
use wrangler_compat::Watch;

pub use self::find::means_modules;
pub use self::project::Setup;
use self::run::Runner;
use super::Arguments;
use crate::dev::watch::Watcher;
use crate::output::Problem;

/// What is left of the command line. It is described in flags.rs, and has Vitest's names where there are any.
#[derive(Parser)]
#[command(name = "solid-workerd test", no_binary_name = true, args_override_self = true)]
struct Flags {
    filters: Vec<PathBuf>,
    #[arg(short = 't', long = "testNamePattern", alias = "test-name-pattern", value_name = "REGEX")]
    pattern: Option<String>,
    #[arg(long = "testTimeout", alias = "test-timeout", value_name = "MS", default_value_t = 30_000)]
    timeout_ms: u32,
    #[arg(long = "maxWorkers", alias = "max-workers", value_name = "N")]
    max_workers: Option<NonZeroUsize>,
    #[arg(short, long, value_name = "FILE")]
    config: Vec<PathBuf>,
    #[arg(short, long, value_name = "NAME")]
    env: Option<String>,
    #[arg(long, alias = "compat-date", value_name = "YYYY-MM-DD")]
    compatibility_date: Option<String>,
    #[arg(long, alias = "compatibility-flag", value_name = "FLAG", value_delimiter = ',')]
    compatibility_flags: Option<Vec<String>>,
}

/// Gives the exit code.
pub fn run(arguments: &Arguments, scratch: &Path, seed: Option<u64>) -> Result<u8, Problem> {
    let flags = Flags::try_parse_from(&arguments.rest).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Problem::new(format!("For test modules: {cause}. See `solid-workerd test --help`, or choose --vitest."))
    })?;
    let cwd = std::env::current_dir()?;
    let mut runner = Runner::new(flags, cwd.clone(), scratch, seed, arguments.junit.as_deref());
    let mut watcher = Watcher::new(cwd.clone(), scratch.to_owned());
    let mut last_problem = None;
    loop {
        // The whole folder, for the test files that are yet to be written.
        let (started, mut watch) = (SystemTime::now(), Watch { folders: [cwd.clone()].into(), ..Watch::default() });
        let outcome = runner.run(&mut watch);
        if !arguments.watch {
            return outcome.map(|outcome| u8::from(!outcome.has_passed));
        }
        // A change that makes no difference prints nothing, so output to a watched file starts no loop.
        let is_news = outcome.as_ref().map_or_else(|it| Some(it) != last_problem.as_ref(), |it| it.is_news);
        last_problem = outcome.err();
        if is_news {
            last_problem.iter().for_each(Problem::log);
            tracing::info!("Waiting for changes. Press Ctrl-C to stop.");
        }
        watcher.wait_for_change(&watch, &(started..SystemTime::now()));
    }
}
