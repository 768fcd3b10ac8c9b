//! The command line: our own flags, picked from among the runner's in any order.

use std::ffi::OsString;
use std::path::PathBuf;

/// A flag of ours that takes the next word, unless it has its value after `=`.
const WITH_VALUE: [&str; 3] = ["--cwd", "--junit", "--shuffle-runs"];
const OTHERS: [&str; 7] = ["--watch", "-w", "--shuffle", "--vitest", "--modules", "--help", "-h"];

const RUNNERS_FLAGS: &str = "\
With either kind of test:
  -t, --testNamePattern <REGEX>  Run only the tests whose names match
      --testTimeout <MS>         How long one test may take
      --maxWorkers <N>           How many files run at once

With Vitest:
  -c, --config <FILE>            Vitest's configuration
  -u, --update                   Update the snapshots
  Every other flag goes to Vitest too. `npx vitest --help` lists them.

With test modules, whose exports have a test(controller, env, ctx) method:
  -c, --config <FILE>            The Wrangler configuration [default: the nearest to each file]. Repeat it to run
                                 other Workers beside the first
  -e, --env <NAME>               Its `env` section to use
      --compatibility-date <YYYY-MM-DD>, --compatibility-flags <FLAG,...>
                                 In place of the configuration's";

#[derive(clap::Args)]
#[command(after_help = RUNNERS_FLAGS, args_override_self = true)]
#[command(override_usage = "solid-workerd test [OPTIONS] [FILTER]...")]
pub struct Arguments {
    /// Run only the test files whose paths contain one of these
    #[arg(value_name = "FILTER")]
    pub rest: Vec<OsString>,
    /// Run the tests again when they, the Worker or its configuration change
    #[arg(short, long, conflicts_with = "shuffle_runs")]
    pub watch: bool,
    /// Write a JUnit report too
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Run as if started in this folder
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Shuffle the order of events to expose races. The seed, random unless given, replays a run
    #[arg(long, value_name = "SEED", require_equals = true)]
    pub shuffle: Option<Option<u64>>,
    /// Shuffle with this many successive seeds, and stop at the first that fails
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub shuffle_runs: Option<u32>,
    /// Run the Vitest tests, in a project that has test modules too
    #[arg(long, conflicts_with = "modules")]
    pub vitest: bool,
    /// Run the workerd-style test modules, in a project that has Vitest tests too
    #[arg(long)]
    pub modules: bool,
}

/// From the whole command line. Puts our flags first, and all else behind `--`.
pub fn ours_first(arguments: Vec<OsString>) -> Vec<OsString> {
    // Some package managers pass on the `--` of `npm test -- FLAGS`.
    let mut words = arguments.into_iter().filter(|word| word != "--");
    let (mut ours, mut rest): (Vec<_>, _) = (words.by_ref().take(2).collect(), vec!["--".into()]);
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let name = text.split_once('=').map_or(text.as_str(), |(name, _)| name);
        // Vitest's `--watch=false` is what we do anyway.
        let is_ours = (WITH_VALUE.contains(&name) || OTHERS.contains(&name)) && text != "--watch=false";
        if is_ours { &mut ours } else { &mut rest }.push(word);
        if WITH_VALUE.contains(&text.as_str()) {
            ours.extend(words.next());
        }
    }
    [ours, rest].concat()
}
