//! The `solid-workerd` binary: arguments, output and wiring.

mod code;
mod dev;
mod host;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Cloudflare-compatible Durable Objects server.
#[derive(Parser)]
#[command(name = "solid-workerd", version)]
enum Command {
    /// Run the project in this folder, and reload it on each save
    Dev(dev::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Dev(arguments) => dev::run(arguments),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
