//! A Worker's assets in service: which requests they take from the Worker, and the way to their answers.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use regex::RegexSet;
use solid_protocol::{Failure, Kind, Message};
use wrangler_compat::{AssetSettings, NotFoundHandling};

use crate::files::{Asset, Files, Folder, Pack, Place};
use crate::request::Request;
use crate::rules::HeaderList;
use crate::version::{Outcome, Version};
use crate::{image_proxies, reply};

/// Its calls must come on a thread with a local executor.
pub struct Site {
    settings: AssetSettings,
    worker_first: RegexSet,
    assets_first: RegexSet,
    version: RwLock<Arc<Version>>,
}

impl Site {
    /// Follows the folder's changes. Nothing in `private` is ever served.
    pub fn of_folder(settings: &AssetSettings, private: &[&Path]) -> io::Result<Self> {
        let place = Place { root: settings.directory.clone(), private: private.iter().map(|it| real(it)).collect() };
        Self::new(settings, Files::Folder(Folder::read(place)?.into()))
    }

    /// For what [`Self::pack_in`] made, at the end of `file`.
    pub fn of_pack(settings: &AssetSettings, file: Arc<File>, start_bytes: u64) -> io::Result<Self> {
        Self::new(settings, Files::Pack(Pack::read(file, start_bytes)?))
    }

    fn new(settings: &AssetSettings, files: Files) -> io::Result<Self> {
        let any_of = |globs: &[String]| {
            let expressions = globs.iter().map(|glob| format!("^{}$", regex::escape(glob).replace(r"\*", ".*")));
            RegexSet::new(expressions).map_err(io::Error::other)
        };
        Ok(Self {
            worker_first: any_of(&settings.worker_first)?,
            assets_first: any_of(&settings.assets_first)?,
            version: RwLock::new(Version::new(files, settings, None).into()),
            settings: settings.clone(),
        })
    }

    /// Copies the assets to a nameless file in `folder`.
    pub fn pack_in(&self, folder: &Path) -> io::Result<File> {
        std::fs::create_dir_all(folder)?;
        let mut writer = BufWriter::new(tempfile::tempfile_in(folder)?);
        Pack::write(&self.current()?.files, &mut writer)?;
        writer.rewind()?;
        Ok(writer.into_inner()?)
    }

    /// Serves such a copy from now on, so that no later change reaches the assets.
    pub fn freeze(&self, folder: &Path) -> io::Result<()> {
        let files = Files::Pack(Pack::read(self.pack_in(folder)?.into(), 0)?);
        let mut version = self.version.write();
        *version = Version::new(files, &self.settings, Some(&version)).into();
        Ok(())
    }

    /// Changes whenever a file or a rule does. Of a folder, it reads every file.
    pub fn hash(&self) -> io::Result<u128> {
        self.current()?.files.hash()
    }

    fn current(&self) -> io::Result<Arc<Version>> {
        let seen = self.version.read().clone();
        let Files::Folder(folder) = &seen.files else { return Ok(seen) };
        if folder.is_current() {
            return Ok(seen);
        }
        let (files, mut version) = (Files::Folder(Folder::read(folder.place.clone())?.into()), self.version.write());
        if Arc::ptr_eq(&version, &seen) {
            *version = Version::new(files, &self.settings, Some(&seen)).into();
        }
        Ok(version.clone())
    }

    /// Answers a call to the Worker if it is one for the assets, and otherwise gives it back.
    pub fn intercept(&self, call: Message) -> Option<Message> {
        let Some(request) = Request::of(&call) else { return Some(call) };
        let settings = &self.settings;
        let is_ours = !settings.has_worker || self.assets_first.is_match(request.path);
        if !is_ours && (settings.always_worker_first || self.worker_first.is_match(request.path)) {
            return image_proxies::guard(call);
        }
        let falls_back = is_ours
            || !settings.worker_first.is_empty()
            || (settings.takes_navigations && request.header("sec-fetch-mode") == Some("navigate"));
        let not_found = if falls_back { settings.not_found_handling } else { NotFoundHandling::None };
        match self.decide(&request, not_found) {
            Ok((_, Outcome::NoMatch | Outcome::OutsideBase)) if !is_ours => return image_proxies::guard(call),
            // The assets have claimed it, so their fallback applies after all.
            Ok((_, Outcome::Status(404))) if !falls_back => self.answer(call),
            decided => respond(call, decided),
        }
        None
    }

    /// For the binding.
    pub fn answer(&self, call: Message) {
        if let Some(request) = Request::of(&call) {
            let decided = self.decide(&request, self.settings.not_found_handling);
            return respond(call, decided);
        }
        let method = if call.kind == Kind::Call { call.head.split('\0').next().unwrap_or_default() } else { "connect" };
        let cause = format!("The RPC receiver does not implement the method \"{method}\".");
        finish(call, Failure::of_class("TypeError", cause).into());
    }

    fn decide(&self, request: &Request, not_found: NotFoundHandling) -> io::Result<(Arc<Version>, Outcome)> {
        let version = self.current()?;
        let outcome = version.decide(request, &self.settings, not_found);
        Ok((version, outcome))
    }
}

/// Follows the links in as much of `path` as exists.
fn real(path: &Path) -> PathBuf {
    let resolve = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

fn respond(call: Message, decided: io::Result<(Arc<Version>, Outcome)>) {
    let (version, outcome) = match decided {
        Ok(decided) => decided,
        Err(cause) => return finish(call, Failure::error(cause).into()),
    };
    let (status, location) = match outcome {
        Outcome::OutsideBase => return finish(call, reply::without_body(404, &HeaderList::new())),
        Outcome::NoMatch => (404, None),
        Outcome::Status(status) => (status, None),
        Outcome::Redirect { status, location } => (status, Some(location)),
        Outcome::File { path, status } => {
            return match version.files.open(&path) {
                Ok(asset) if asset.is_slow_to_hash() => drop(tokio::task::spawn_local(async move {
                    let hashed = tokio::task::spawn_blocking(move || asset.hash().map(|_| asset)).await;
                    send_file(call, &version, &path, status, hashed.map_err(io::Error::other).flatten());
                })),
                opened => send_file(call, &version, &path, status, opened),
            };
        }
    };
    let mut headers = HeaderList::from_iter(location.map(|location| ("location", location.into())));
    version.headers.apply(&request_of(&call), &mut headers);
    finish(call, reply::without_body(status, &headers));
}

fn send_file(call: Message, version: &Version, path: &str, status: u16, asset: io::Result<Asset>) {
    let answer = asset.and_then(|asset| reply::with_file(&request_of(&call), path, status, asset, &version.headers));
    finish(
        call,
        answer.unwrap_or_else(|cause| Failure::error(format!("Cannot read the asset {path}: {cause}")).into()),
    );
}

fn request_of(call: &Message) -> Request<'_> {
    Request::of(call).expect("only a request is decided on")
}

fn finish(call: Message, answer: Message) {
    if let Some(reply) = call.ports.into_iter().next() {
        reply.finish(answer);
    }
}
