//! `import cloudflare`: pulls a deployed Worker's objects, KV, D1 and R2 through Cloudflare's API.
//!
//! Everything is listed first, so that the time left is known. What cannot be had is entered in the report, and what an
//! earlier run wrote for it stays.

mod api;
mod d1;
mod deployment;
mod fault;
mod kv;
mod objects;
mod pace;
mod pages;
mod pull;
mod r2;
mod request;
mod resume;

use clap::value_parser;
use solid_protocol::ObjectId;

use self::api::Api;
use self::deployment::Source;
use self::pace::Pace;
use self::pull::{Job, Pull};
use super::exported;
use super::project::TargetArguments;
use super::target::Target;
use crate::output::Problem;

/// Files and the API give the same objects, so either may replace what the other wrote.
const ORIGIN: &str = "cloudflare";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    files: exported::Arguments,
    /// Only this object of --class, whether or not Cloudflare lists it yet. With a FILE, its object's id
    #[arg(long, value_name = "ID", value_parser = exported::parse_id)]
    id: Option<ObjectId>,
    /// Only this class or binding. May be repeated
    #[arg(long, value_name = "NAME", conflicts_with_all = ["files", "class", "id"])]
    only: Vec<String>,
    /// Read everything anew, where an interrupted run would be continued
    #[arg(long, conflicts_with = "files")]
    restart: bool,
    /// Read KV's text values 100 at a time. One that starts with a byte-order mark may lose it
    #[arg(long, conflicts_with = "files")]
    kv_in_bulk: bool,
    /// The most requests to send in five minutes
    #[arg(long, value_name = "N", default_value_t = 1200, value_parser = value_parser!(u32).range(1..))]
    rate_limit: u32,
    /// How many downloads run at once
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u8).range(1..=16))]
    concurrency: u8,
    /// How often a request that failed is sent again
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u32).range(..=100))]
    retries: u32,
    #[command(flatten)]
    target: TargetArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Problem> {
    let project = arguments.target.project()?;
    if !arguments.files.files.is_empty() {
        let import = |target: &Target| exported::import(target, &arguments.files, arguments.id);
        return Target::run(&arguments.target, &project, ORIGIN, import);
    }
    let pace = Pace::new(arguments.rate_limit, arguments.concurrency.into());
    let api = Api::from_environment(project.manifests[0].account_id.as_deref(), pace, arguments.retries)?;
    // Before the state is opened, so that a bad token leaves nothing behind.
    let deployments = deployment::fetch(&api, &project.manifests)?;
    Target::run(&arguments.target, &project, ORIGIN, |target: &Target| {
        let pull = Pull::begin(&api, target, arguments)?;
        if let Some(id) = arguments.id {
            let class = exported::choose_class(target, arguments.files.class.as_deref())?;
            return objects::pull_one(&pull, &deployment::class_source(&deployments, class).map_err(Problem::new)?, id);
        }
        let only: Vec<_> = arguments.only.iter().chain(&arguments.files.class).cloned().collect();
        let mut jobs = Vec::new();
        for source in deployment::sources(&deployments, target, &only)? {
            jobs.extend(plan(&pull, source, arguments));
        }
        jobs.into_iter().try_for_each(|job| job())?;
        pull.finish()
    })
}

/// Lists the source, and returns the rest of the work.
fn plan<'a>(pull: &'a Pull, source: Source, arguments: &Arguments) -> Option<Job<'a>> {
    let section = source.section();
    let job = match source {
        Source::Class(class) => objects::plan(pull, class),
        Source::Kv(store) => kv::plan(pull, store, arguments.kv_in_bulk),
        Source::D1(store) => Ok(d1::plan(pull, store)),
        Source::R2(store) => r2::plan(pull, store),
    };
    job.inspect_err(|fault| _ = pull.target.report.fail(&section, "all of it", &fault.cause)).ok()
}
