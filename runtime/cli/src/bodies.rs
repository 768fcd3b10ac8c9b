//! The flag that puts large bodies in a bucket, and the check that a state never runs without the bucket it has used.

use std::sync::Arc;

use solid_bucket::Bucket;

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
        let Some(url) = &self.bodies else {
            let Some((_, url)) = note.as_ref().and_then(|note| note.split_once(' ')) else { return Ok(()) };
            return Err(Problem::new(format!("This state keeps large bodies in {url}. Start it with --bodies {url}")));
        };
        let unusable = |cause| Problem::new(format!("Cannot use the bucket of --bodies: {cause}"));
        let bucket = Bucket::open(url).map_err(unusable)?;
        let note = match note {
            Some(note) => note,
            None => {
                let mark = format!("store-{}", uuid::Uuid::new_v4());
                bucket.mark(&mark).map_err(unusable)?;
                server.durability.note_once(NOTE, &format!("{mark} {url}")).map_err(Problem::new)?
            }
        };
        let (mark, first_url) = note.split_once(' ').unwrap_or_default();
        if !bucket.has_mark(mark).map_err(unusable)? {
            return Err(Problem::new(format!(
                "{url} does not hold this state's bodies: it has no object named {mark}. They were put in \
                 {first_url}. Check the URL and AWS_ENDPOINT_URL."
            )));
        }
        _ = server.shared.bucket.set(Arc::new(move |call| bucket.call(call)));
        Ok(())
    }
}
