//! Which of a class's objects a listing wants.

use serde::{Deserialize, Serialize};
use solid_protocol::{NamespaceId, ObjectId, ObjectKey};

const LOWEST_ID: ObjectId = ObjectId([0; 32]);
const HIGHEST_ID: ObjectId = ObjectId([u8::MAX; 32]);
const SLICES: u8 = 16;

/// Includes both.
pub type KeyRange = [ObjectKey; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// Part of the name. Every object has the empty text, even one with no name.
    pub text: String,
    /// The keys whose ids start with the text, which match whatever their names.
    pub by_id: KeyRange,
    /// Where to look.
    pub within: KeyRange,
    pub limit: u32,
}

fn keys(namespace: NamespaceId, first: ObjectId, last: ObjectId) -> KeyRange {
    [ObjectKey::new(namespace, first), ObjectKey { namespace, id: last, facet: u32::MAX }]
}

impl Search {
    pub fn new(namespace: NamespaceId, text: &str, after: Option<ObjectId>, limit: u32) -> Self {
        let by_id = match (format!("{text:0<64}").parse(), format!("{text:f<64}").parse()) {
            (Ok(first), Ok(last)) => keys(namespace, first, last),
            _ => keys(namespace, HIGHEST_ID, LOWEST_ID),
        };
        let [lowest, last] = keys(namespace, LOWEST_ID, HIGHEST_ID);
        // No facet has this number.
        let first = after.map_or(lowest, |id| ObjectKey { namespace, id, facet: u32::MAX });
        Self { text: text.into(), by_id, within: [first, last], limit }
    }

    pub fn covers(&self, key: &ObjectKey) -> bool {
        (self.within[0]..=self.within[1]).contains(key)
    }

    pub fn matches(&self, key: &ObjectKey, name: Option<&str>) -> bool {
        let has_text = || name.is_some_and(|name| name.contains(&self.text));
        self.covers(key) && ((self.by_id[0]..=self.by_id[1]).contains(key) || has_text())
    }

    /// [`Self::within`] in pieces, so that no query keeps a connection from the objects that are loading for long.
    pub fn slices(&self) -> impl Iterator<Item = KeyRange> {
        let [first, last] = self.within;
        let slice = move |index: u8| {
            let (mut low, mut high) = (LOWEST_ID, HIGHEST_ID);
            (low.0[0], high.0[0]) = (index * SLICES, index * SLICES + (SLICES - 1));
            let [low, high] = keys(first.namespace, low, high);
            [low.max(first), high.min(last)]
        };
        (0..SLICES).map(slice).filter(|[low, high]| low <= high)
    }
}
