//! Runs `test-driver/` in Node.js.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use super::children::{self, Process};
use super::{Arguments, SEED_VARIABLE};
use crate::output::Problem;

/// Gives Vitest's exit code.
pub fn run(arguments: &Arguments, scratch: &Path, seed: Option<u64>) -> Result<u8, Problem> {
    // Each test file's state goes beside it.
    let driver = scratch.join("driver.mjs");
    let source = solid_isolate::built_file("test-driver").map_err(Problem::new)?;
    children::unless_interrupted(|| std::fs::write(&driver, source))?;

    let mut node = Command::new("node");
    node.arg(&driver).args(&arguments.rest).args(arguments.watch.then_some("--watch"));
    node.env("SOLID_WORKERD_TEST_BINARY", std::env::current_exe()?);
    node.env("SOLID_WORKERD_TEST", "1").envs(seed.map(|seed| (SEED_VARIABLE, seed.to_string())));
    match &arguments.junit {
        Some(file) => node.env("SOLID_WORKERD_TEST_JUNIT", std::path::absolute(file)?),
        None => node.env_remove("SOLID_WORKERD_TEST_JUNIT"),
    };
    let missing = |cause| Problem::new(format!("Vitest needs `node`, from Node.js 20 or later, on the PATH: {cause}"));
    let status = Process::start(&mut node).map_err(missing)?.wait()?;
    match status.signal() {
        Some(signal) => Err(Problem::new(format!("Vitest's Node.js process was ended by signal {signal}."))),
        None => Ok(status.code().unwrap_or(1) as u8),
    }
}
