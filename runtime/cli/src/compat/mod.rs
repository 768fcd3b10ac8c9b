//! `solid-workerd compat`: runs the probes here, on another runtime or on the user's database.

mod report;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::value_parser;
use solid_compat::{Area, Launcher, Plan, Runtime, SELF_CHECK, Suite};

use self::report::Report;
use crate::output::Problem;
use crate::stop;
use crate::table::printable;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only these. With --store, `self-check` is one too
    #[arg(value_name = "AREA")]
    areas: Vec<String>,
    /// A folder of probes, in place of the built-in ones
    #[arg(long, value_name = "DIR")]
    probes: Option<PathBuf>,
    /// Also run them on this command, such as "npx wrangler", and show where it differs
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    against: Option<String>,
    /// Save the answers as each area's expected.json: those of --against, if it is given
    #[arg(long, requires = "probes", conflicts_with = "strict")]
    record: bool,
    /// Run under `serve` on three threads, in place of `dev`
    #[arg(long)]
    serve: bool,
    /// Run on two nodes and a scratch part of this database, and add the self-check. With no URL: SOLID_WORKERD_STORE
    #[arg(long, value_name = "URL", conflicts_with = "record")]
    store: Option<Option<String>>,
    /// Fail on known differences too
    #[arg(long)]
    strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// How many areas run at once [default: 4, or 2 with --store]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=24))]
    jobs: Option<u8>,
    /// How many probes of an area run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(1..=64))]
    probe_jobs: u8,
    /// The time allowed for each probe
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = value_parser!(u16).range(1..))]
    timeout: u16,
    /// The time allowed for a server to start
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u16).range(1..))]
    startup: u16,
    /// Serve HTTP on the 50 ports from this one [default: any free ports]
    #[arg(long, value_parser = value_parser!(u16).range(1..=65_000))]
    port: Option<u16>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Problem> {
    stop::on_each_signal(solid_compat::interrupt)?;
    let plan = arguments.plan()?;
    let launcher = Launcher::new(std::env::current_exe()?, arguments.port, seconds(arguments.startup))?;
    let built_in = || Suite::built_in(launcher.scratch_folder());
    let suite = arguments.probes.as_deref().map_or_else(built_in, Suite::read)?;
    let areas = arguments.choose(suite.areas)?;
    let worker = match (&plan.here, suite.self_check) {
        (Runtime::Cluster(_), None) => built_in()?.self_check,
        (Runtime::Cluster(_), own) => own,
        _ => None,
    };
    if worker.is_none() && (areas.is_empty() || arguments.areas.iter().any(|name| name == SELF_CHECK)) {
        return Err(Problem::new("The self-check needs --store."));
    }

    let ran = plan.run(&launcher, &areas, |area| {
        if !arguments.json {
            _ = report::print_area(area, plan.records);
        }
    });
    let report = ran.and_then(|areas| {
        let checks = worker.map(|worker| solid_compat::self_check(&launcher, &plan.here, &worker)).transpose()?;
        Ok(Report::new(areas, checks.unwrap_or_default()))
    });
    let report = match report {
        Err(error) if error.kind() == ErrorKind::Interrupted => return Ok((stop::INTERRUPTED_EXIT_CODE as u8).into()),
        report => report.map_err(|error| Problem::new(printable(&error.to_string())))?,
    };
    if arguments.json { report.print_json() } else { report.print_ending(plan.records) }?;
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn seconds(count: u16) -> Duration {
    Duration::from_secs(count.into())
}

impl Arguments {
    fn plan(&self) -> Result<Plan, Problem> {
        // The variable alone is not enough: nobody should run this on a production database by accident.
        let from_environment = || {
            std::env::var("SOLID_WORKERD_STORE")
                .map_err(|_| Problem::new("Give --store a URL, or put one in SOLID_WORKERD_STORE."))
        };
        let here = match &self.store {
            Some(url) => Runtime::Cluster(url.clone().map_or_else(from_environment, Ok)?),
            None if self.serve => Runtime::Serve,
            None => Runtime::Dev,
        };
        Ok(Plan {
            here,
            other: self.against.clone().map(Runtime::Other),
            records: self.record,
            is_strict: self.strict,
            areas_at_once: self.jobs.unwrap_or(if self.store.is_some() { 2 } else { 4 }).into(),
            probes_at_once: self.probe_jobs.into(),
            probe_timeout: seconds(self.timeout),
        })
    }

    fn choose(&self, mut areas: Vec<Area>) -> Result<Vec<Area>, Problem> {
        let is_unknown = |name: &&String| *name != SELF_CHECK && areas.iter().all(|area| area.name != **name);
        match self.areas.iter().find(is_unknown) {
            // It may hold a password.
            Some(name) if name.contains("://") => Err(Problem::new("A URL is no area. Put --store before it.")),
            Some(name) => {
                let names = Vec::from_iter(areas.iter().map(|area| area.name.as_str())).join(", ");
                let problem =
                    format!("There is no area {name}. A folder goes after --probes, and the areas are: {names}");
                Err(Problem::new(printable(&problem)))
            }
            None => {
                areas.retain(|area| self.areas.is_empty() || self.areas.contains(&area.name));
                Ok(areas)
            }
        }
    }
}
