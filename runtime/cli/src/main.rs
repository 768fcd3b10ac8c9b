//! The `solid-workerd` binary: arguments, output and wiring.

mod arguments;
mod assets;
mod bodies;
mod budgets;
mod build;
mod check;
mod code;
mod compat;
mod control;
mod d1;
mod dead_letters;
mod dev;
mod export;
mod host;
mod import;
mod inspector;
mod limits;
mod listen;
mod nodes;
mod objects;
mod operations;
mod operator;
mod output;
mod serve;
mod server;
mod stop;
mod store;
mod store_copy;
mod table;
mod test;
mod triggers;
mod version;
mod wrangler_flags;
mod wrangler_state;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::output::Problem;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Cloudflare-compatible Durable Objects server.
#[derive(Parser)]
#[command(name = "solid-workerd", version)]
enum Command {
    /// Run the Wrangler project in this folder, and reload it on each save
    Dev(Box<dev::Arguments>),
    /// Run the Wrangler project in this folder, or a bundle, in production
    Serve(Box<serve::Arguments>),
    /// Write the Wrangler project in this folder as one file, for `serve`
    Build(build::Arguments),
    /// Say what of the project will run here, what differs from Cloudflare and what is missing
    Check(check::Arguments),
    /// Run the project's own tests in this runtime
    Test(test::Arguments),
    #[command(hide = true)]
    TestHost(test::host::Arguments),
    #[command(hide = true)]
    TestMigrations(test::migrations::Arguments),
    /// Run the compatibility probes here, beside another runtime, or on your database
    Compat(compat::Arguments),
    /// Look into Durable Objects, and query, restore or delete them
    #[command(subcommand)]
    Objects(objects::Command),
    /// Run SQL and migrations on a D1 database
    #[command(subcommand)]
    D1(d1::Command),
    /// List, retry or drop the sends, reminders and effects that kept failing
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Bring in the data that Wrangler or Cloudflare has stored
    #[command(subcommand)]
    Import(import::Command),
    /// Copy all data as of one moment, also from a running server: a backup that Wrangler can run on
    Export(export::Arguments),
    /// List the nodes of a cluster
    Nodes(nodes::Arguments),
    /// Move between a state folder, PostgreSQL and MySQL
    #[command(subcommand)]
    Store(store_copy::Command),
}

fn main() -> ExitCode {
    // SAFETY: nothing has run yet.
    unsafe { solid_engine::bound_sqlite_memory() };
    stop::exit_on_panic();
    match run() {
        Ok(code) => code,
        Err(problem) => {
            problem.print();
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode, Problem> {
    // The usual soft limit, 1,024, is far below what connections and objects need. If it cannot be raised, it stands.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|command| command == "dev" || command == "serve") {
        arguments = wrangler_flags::sift_wrangler_flags(arguments)?;
    } else if arguments.get(1).is_some_and(|command| command == "test") {
        arguments = test::ours_first(arguments);
    }
    let matches = Command::command().get_matches_from(arguments);
    store::refuse_two_places(&matches)?;
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Dev(arguments) => dev::run(*arguments),
        Command::Serve(arguments) => serve::run(*arguments),
        Command::Build(arguments) => build::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Test(arguments) => return test::run(arguments),
        Command::TestHost(arguments) => test::host::run(arguments),
        Command::TestMigrations(arguments) => test::migrations::run(arguments),
        Command::Compat(arguments) => return compat::run(arguments),
        Command::Objects(command) => objects::run(command),
        Command::D1(command) => d1::run(command),
        Command::DeadLetters(command) => dead_letters::run(command),
        Command::Import(command) => import::run(command),
        Command::Export(arguments) => export::run(arguments),
        Command::Nodes(arguments) => nodes::run(arguments),
        Command::Store(command) => store_copy::run(command),
    }?;
    Ok(ExitCode::SUCCESS)
}
