//! `solid-workerd d1`: Wrangler's commands for a database's SQL and migrations.

mod database;
mod execute;
pub mod migration_files;
mod migrations;
pub mod statements;
mod target;

use crate::output::Problem;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run SQL from the command line or a file, in one transaction
    Execute(execute::Arguments),
    /// Create, list and apply migrations
    #[command(subcommand)]
    Migrations(migrations::Command),
}

pub fn run(command: Command) -> Result<(), Problem> {
    match command {
        Command::Execute(arguments) => execute::run(&arguments),
        Command::Migrations(command) => migrations::run(command),
    }
}
