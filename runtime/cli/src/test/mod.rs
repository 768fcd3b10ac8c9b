//! `solid-workerd test`: runs Vitest tests or workerd-style test modules, each file in a process of this binary.

mod channel;
mod children;
mod flags;
pub mod host;
pub mod migrations;
mod modules;
mod setup;
mod vitest;

use std::process::ExitCode;

pub use self::flags::{Arguments, ours_first};
use crate::arguments::enter_folder;
use crate::output::{self, LogLevel, Problem, Sources};

/// A decimal `u64`. The hosts shuffle events when it is set.
const SEED_VARIABLE: &str = "SOLID_WORKERD_TEST_SEED";

pub fn run(arguments: Arguments) -> Result<ExitCode, Problem> {
    output::start(LogLevel::Log, Sources::default());
    arguments.cwd.as_deref().map_or(Ok(()), enter_folder)?;
    let has_modules = modules::means_modules(&arguments, &std::env::current_dir()?)?;
    let run_once = if has_modules { modules::run } else { vitest::run };
    let scratch = children::scratch_folder()?;
    let shuffles = arguments.shuffle.is_some() || arguments.shuffle_runs.is_some();
    // Short enough to type.
    let first_seed = shuffles.then(|| arguments.shuffle.flatten().unwrap_or_else(|| fastrand::u32(..).into()));
    let runs = arguments.shuffle_runs.unwrap_or(1);
    for run in 0..runs {
        let seed = first_seed.map(|seed| seed.wrapping_add(run.into()));
        let code = run_once(&arguments, scratch.path(), seed)?;
        if code != 0 {
            if let Some(seed) = seed.filter(|_| runs > 1) {
                tracing::error!("Run {} of {runs} failed. Replay it with --shuffle={seed}", run + 1);
            }
            return Ok(code.into());
        }
    }
    if runs > 1 {
        tracing::info!("All {runs} shuffled runs passed.");
    }
    Ok(ExitCode::SUCCESS)
}
