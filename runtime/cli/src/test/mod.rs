//! `solid-workerd test`: the project's own Vitest runs in Node.js, and each test file in a process of this binary.

mod channel;
pub mod host;
pub mod migrations;
mod setup;
mod vitest;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::output::Problem;

#[derive(clap::Args)]
pub struct Arguments {
    /// Parts of the test files' paths, and any of Vitest's flags
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "FILTER")]
    rest: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Problem> {
    vitest::run(&arguments.rest)
}
