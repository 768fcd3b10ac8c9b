//! What the sources of one run share.

use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::NamedTempFile;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Arguments;
use super::api::Api;
use super::fault::{Fault, FaultKind};
use super::resume::Resume;
use crate::import::report::Section;
use crate::import::target::Target;
use crate::output::Problem;

/// Progress is counted in hundredths of a request, as requests are what is rationed.
pub const REQUEST_UNITS: u64 = 100;
/// After as many, Cloudflare or the network is away, and each further item would only wait out its retries.
const MAX_UNANSWERED_IN_A_ROW: u32 = 20;

pub type Job<'a> = Box<dyn FnOnce() -> Result<(), Problem> + 'a>;

pub struct Pull<'a> {
    pub api: &'a Api,
    pub target: &'a Target<'a>,
    pub resume: Resume<'a>,
    downloads: Semaphore,
    unanswered_in_a_row: AtomicU32,
}

impl<'a> Pull<'a> {
    pub fn begin(api: &'a Api, target: &'a Target, arguments: &Arguments) -> Result<Self, Problem> {
        let resume = if target.is_dry_run() || arguments.id.is_some() {
            Resume::none()
        } else {
            Resume::begin(target.server().durability.imports(), arguments.restart)?
        };
        let downloads = Semaphore::new(arguments.concurrency.into());
        Ok(Self { api, target, resume, downloads, unanswered_in_a_row: AtomicU32::new(0) })
    }

    pub fn finish(&self) -> Result<(), Problem> {
        if let Some(warning) = self.resume.finish()? {
            self.target.report.note(warning);
        }
        Ok(())
    }

    /// Waits until fewer than `--concurrency` are held.
    pub fn download_permit(&self) -> SemaphorePermit<'_> {
        pollster::block_on(self.downloads.acquire()).expect("the semaphore is never closed")
    }

    pub fn scratch_file(&self) -> std::io::Result<NamedTempFile> {
        NamedTempFile::new_in(self.target.scratch_folder())
    }

    /// Enters a fault in the report. It is an error if the other items would fail too.
    pub fn settle<T>(&self, section: &Section, what: &str, fetched: Result<T, Fault>) -> Result<Option<T>, Problem> {
        let fault = match fetched {
            Ok(item) => {
                self.unanswered_in_a_row.store(0, Ordering::Relaxed);
                return Ok(Some(item));
            }
            Err(fault) if fault.kind == FaultKind::Denied => return Err(Problem::new(fault.cause)),
            Err(fault) => fault,
        };
        self.target.report.fail(section, what, &fault.cause);
        if matches!(fault.kind, FaultKind::Unavailable(_))
            && self.unanswered_in_a_row.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_UNANSWERED_IN_A_ROW
        {
            return Err(Problem::new("Cloudflare's API is not answering. Run the command again to continue."));
        }
        Ok(None)
    }
}
