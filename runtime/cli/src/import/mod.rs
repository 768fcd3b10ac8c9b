//! `solid-workerd import`: brings in what was stored elsewhere. Each source reads its data and gives it to a [`Target`].

mod cloudflare;
mod entries;
mod exported;
mod ids;
mod objects;
mod progress;
mod project;
mod report;
mod staged;
mod state;
mod survey;
mod target;
mod wrangler;

pub use self::wrangler::offer;
use crate::output::Problem;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Import a deployed Worker's data through Cloudflare's API, or objects that were exported from there
    Cloudflare(cloudflare::Arguments),
    /// Import what `wrangler dev` stored, or restore an export
    Wrangler(wrangler::Arguments),
    /// Write the Worker that tells names' ids and exports `new_classes` objects, to deploy on Cloudflare
    Worker(ids::worker::Arguments),
    /// Find the names of imported objects, in a list or in their data
    Names(ids::names::Arguments),
    /// List the imported objects that are still unnamed, and stop looking for names
    Finish(ids::finish::Arguments),
}

pub fn run(command: Command) -> Result<(), Problem> {
    match command {
        Command::Cloudflare(arguments) => cloudflare::run(&arguments),
        Command::Wrangler(arguments) => wrangler::run(&arguments),
        Command::Worker(arguments) => ids::worker::run(&arguments),
        Command::Names(arguments) => ids::names::run(&arguments),
        Command::Finish(arguments) => ids::finish::run(&arguments),
    }
}
