//! Between bookmarks and the commits in history that they select, of an object and of its facets. Every call blocks.
//!
//! Facets count their commits by themselves, so a moment of them all is a time: every batch of the journal up to it.
//! A bookmark's fingerprint proves that the commits found later are the ones that it was made for.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use solid_protocol::ObjectKey;

use super::bookmark::{Bookmark, Scope};
use super::{RestoreError, RestorePoint, Result};
use crate::clock;
use crate::durability::{Durability, Found, Point};

/// How often a search goes further back because one of the histories is coarse there.
const MAX_STEPS_BACK: usize = 64;

/// Those that had committed nothing are left out.
pub(super) type Commits = BTreeMap<ObjectKey, Point>;

pub(super) struct Moments<'a> {
    durability: &'a Durability,
    key: ObjectKey,
}

impl<'a> Moments<'a> {
    pub fn new(durability: &'a Durability, key: ObjectKey) -> Self {
        Self { durability, key }
    }

    /// All that the object has ever had, at any depth.
    pub fn facets(&self) -> Result<Vec<ObjectKey>> {
        let (mut facets, mut unsearched) = (Vec::new(), vec![self.key]);
        while let Some(parent) = unsearched.pop() {
            for (_, facet) in self.durability.facets_of(parent)? {
                facets.push(facet);
                unsearched.push(facet);
            }
        }
        Ok(facets)
    }

    /// It covers all that was durable before the call.
    pub fn present(&self) -> Result<Bookmark> {
        let latest = self.durability.latest_point(self.key)?;
        let facets = self.facets()?;
        if facets.is_empty() {
            return Ok(self.alone_at(latest));
        }
        let later = |time_ms: i64, facet: &ObjectKey| Ok(self.durability.latest_point(*facet)?.time_ms.max(time_ms));
        let time_ms: Result<i64> = facets.iter().try_fold(latest.time_ms.max(clock::now_ms()), later);
        self.with_facets_at(&facets, time_ms?)
    }

    pub fn at_time(&self, time_ms: i64) -> Result<Bookmark> {
        if time_ms > clock::now_ms() {
            return Err(RestoreError::Future);
        }
        let find = || {
            let point = self.durability.point_at(self.key, time_ms)?.point;
            let facets = self.facets()?;
            if facets.is_empty() { Ok(self.alone_at(point)) } else { self.with_facets_at(&facets, time_ms) }
        };
        find().map_err(|error| if let RestoreError::Gone = error { RestoreError::BeforeHistory } else { error })
    }

    /// Newest first. Commits at whose time a facet's history is coarse are left out.
    pub fn list(&self, before_ms: Option<i64>, limit: usize) -> Result<Vec<RestorePoint>> {
        let facets = self.facets()?;
        let mut bookmarks = Vec::new();
        if before_ms.is_none() {
            bookmarks.push(self.present()?);
        }
        for point in self.durability.points_before(self.key, before_ms, limit)? {
            let found =
                if facets.is_empty() { Ok(self.alone_at(point)) } else { self.with_facets_at(&facets, point.time_ms) };
            match found {
                Ok(bookmark) if bookmark.seq >= point.seq => bookmarks.push(bookmark),
                Err(error) if !error.is_final() => return Err(error),
                _ => {}
            }
        }
        bookmarks.dedup_by_key(|bookmark| bookmark.fingerprint);
        let written = bookmarks.into_iter().filter(|bookmark| bookmark.time_ms > 0);
        Ok(written.take(limit).map(RestorePoint::from).collect())
    }

    /// Exactly those that the bookmark was made for, all of which can be restored.
    pub fn commits_of(&self, bookmark: Bookmark) -> Result<Commits> {
        let found = match bookmark.scope {
            Scope::Undo => return Err(RestoreError::UnknownUndo),
            Scope::WithFacets => self.find_all(&self.facets()?, bookmark.time_ms)?,
            Scope::Alone => {
                let point = Point { seq: bookmark.seq, time_ms: bookmark.time_ms };
                vec![(self.key, Found { point, is_exact: true })]
            }
        };
        found.iter().try_for_each(|(key, found)| self.durability.check_point(*key, found.point))?;
        let commits = commits_in(&found);
        match fingerprint(&commits) == bookmark.fingerprint {
            true => Ok(commits),
            false if found.iter().all(|(_, found)| found.is_exact) => Err(RestoreError::OtherHistory),
            false => Err(RestoreError::Gone),
        }
    }

    fn alone_at(&self, point: Point) -> Bookmark {
        let commits = commits_in(&[(self.key, Found { point, is_exact: true })]);
        Bookmark::new(self.key, point.seq, point.time_ms, Scope::Alone, fingerprint(&commits))
    }

    /// The latest moment up to `time_ms` of which no history has lost anything.
    fn with_facets_at(&self, facets: &[ObjectKey], mut time_ms: i64) -> Result<Bookmark> {
        self.durability.close_time(time_ms);
        for _ in 0..MAX_STEPS_BACK {
            let found = self.find_all(facets, time_ms)?;
            let coarse = found.iter().filter(|(_, found)| !found.is_exact);
            let Some(kept_ms) = coarse.map(|(_, found)| found.point.time_ms).min() else {
                let commits = commits_in(&found);
                let seq = commits.get(&self.key).map_or(0, |point| point.seq);
                return Ok(Bookmark::new(self.key, seq, time_ms, Scope::WithFacets, fingerprint(&commits)));
            };
            time_ms = kept_ms.min(time_ms - 1);
        }
        Err(RestoreError::NoCommonMoment)
    }

    fn find_all(&self, facets: &[ObjectKey], time_ms: i64) -> Result<Vec<(ObjectKey, Found)>> {
        let family = std::iter::once(&self.key).chain(facets);
        family.map(|key| Ok((*key, self.durability.point_at(*key, time_ms)?))).collect()
    }
}

fn commits_in(found: &[(ObjectKey, Found)]) -> Commits {
    found.iter().filter(|(_, found)| found.point.seq > 0).map(|(key, found)| (*key, found.point)).collect()
}

fn fingerprint(commits: &Commits) -> u64 {
    let mut hash = Sha256::new();
    for (key, point) in commits {
        hash.update(key.facet.to_be_bytes());
        hash.update(point.seq.to_be_bytes());
        hash.update(point.time_ms.to_be_bytes());
    }
    let hash = hash.finalize();
    u64::from_be_bytes(std::array::from_fn(|at| hash[at]))
}
