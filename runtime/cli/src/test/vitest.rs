//! Runs `test-driver/` in Node.js.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use crate::output::Problem;
use crate::stop;

pub fn run(arguments: &[OsString]) -> Result<ExitCode, Problem> {
    // It holds the state of every test file too.
    let scratch = tempfile::Builder::new().prefix("solid-test-").tempdir()?;
    let driver = scratch.path().join("driver.mjs");
    std::fs::write(&driver, solid_isolate::test_driver_source().map_err(Problem::new)?)?;
    stop::on_each_signal(|| {})?;
    let status = Command::new("node")
        .arg(&driver)
        .args(arguments)
        .env("SOLID_WORKERD_TEST_BINARY", std::env::current_exe()?)
        .status()
        .map_err(|cause| Problem::new(format!("Vitest needs `node`, from Node.js 20 or later: {cause}")))?;
    Ok(ExitCode::from(status.code().unwrap_or(stop::INTERRUPTED_EXIT_CODE) as u8))
}
