//! The flag that puts large bodies in a bucket, and the check that a state never runs without the bucket it has used.

use std::sync::Arc;

use solid_bucket::Bucket;
use solid_engine::store::CatalogRows;

use crate::output::Problem;
use crate::server::Server;

/// The catalog's note: the name of a mark in the bucket, a space, and the bucket's URL when it was first used.
const NOTE: &str = "solid:bodies";

#[derive(clap::Args)]
pub struct BodyArguments {
    /// Keep large R2, KV and cache bodies in s3://BUCKET/PREFIX, which the AWS_* variables lead to
    #[arg(long, value_name = "URL", env = "SOLID_WORKERD_BODIES", hide_env_values = true)]
    bodies: Option<String>,
}

impl BodyArguments {
    /// Like [`Self::attach`], but it leaves a state that has no bucket yet without one.
    pub fn attach_if_used(&self, server: &Server) -> Result<(), Problem> {
        server.durability.note(NOTE).map_or(Ok(()), |_| self.attach(server))
    }

    /// Before any code runs.
    pub fn attach(&self, server: &Server) -> Result<(), Problem> {
        let note = server.durability.note(NOTE);
        let Some(bucket) = self.open()? else { return note.map_or(Ok(()), |note| Err(needs_flag(&note))) };
        let note = match note {
            Some(note) => note,
            None => {
                let mark = format!("store-{}", uuid::Uuid::new_v4());
                bucket.mark(&mark).map_err(unusable)?;
                server.durability.note_once(NOTE, &format!("{mark} {}", bucket.url)).map_err(Problem::new)?
            }
        };
        check_mark(&bucket, &note)?;
        _ = server.shared.bucket.set(Arc::new(move |call| bucket.call(call)));
        Ok(())
    }

    pub fn open(&self) -> Result<Option<Bucket>, Problem> {
        self.bodies.as_deref().map(Bucket::open).transpose().map_err(unusable)
    }
}

/// The bucket that a state has used, if any. `given` must be that one.
pub fn bucket_of<'a>(catalog: &CatalogRows, given: Option<&'a Bucket>) -> Result<Option<&'a Bucket>, Problem> {
    let Some((_, note)) = catalog.migrations.iter().find(|(name, _)| name == NOTE) else { return Ok(None) };
    check_mark(given.ok_or_else(|| needs_flag(note))?, note).map(|()| given)
}

pub fn unusable(cause: String) -> Problem {
    Problem::new(format!("Cannot use the bucket of --bodies: {cause}"))
}

fn needs_flag(note: &str) -> Problem {
    let (_, url) = note.split_once(' ').unwrap_or_default();
    Problem::new(format!("This state keeps large bodies in {url}. Start it with --bodies {url}"))
}

fn check_mark(bucket: &Bucket, note: &str) -> Result<(), Problem> {
    let (mark, first_url) = note.split_once(' ').unwrap_or_default();
    if bucket.has_mark(mark).map_err(unusable)? {
        return Ok(());
    }
    Err(Problem::new(format!(
        "{} does not hold this state's bodies: it has no object named {mark}. They were put in {first_url}. \
         Check the URL and AWS_ENDPOINT_URL.",
        bucket.url
    )))
}
