//! The table's rows. A key is the kind of row, the namespace and 32 bytes; a value is JSON.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use solid_engine::store::ImportRow;
use solid_protocol::{IdFactory, NamespaceId, ObjectId};

use crate::{IdsError, Result};

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A [`ClassRecord`].
    Class = 0,
    /// By id: its jurisdiction, or null. Every foreign id that is known has one, and so has an object that was
    /// imported by name alone.
    Known = 1,
    /// By id: an imported object whose name is not known. It counts for nothing once the id has a `NameOfId`.
    Unnamed = 2,
    /// By a [`Name`]'s hash: a [`Naming`]. This alone decides which id the name has.
    IdOfName = 3,
    /// By id: its [`Name`].
    NameOfId = 4,
}

impl Kind {
    pub fn key(self, namespace: NamespaceId, subject: [u8; 32]) -> Vec<u8> {
        [&self.prefix(namespace)[..], &subject].concat()
    }

    pub fn prefix(self, namespace: NamespaceId) -> Vec<u8> {
        [&[self as u8][..], &namespace.0.to_be_bytes()].concat()
    }

    pub fn row(self, namespace: NamespaceId, subject: [u8; 32], value: &impl Serialize) -> ImportRow {
        (self.key(namespace, subject), serde_json::to_vec(value).expect("a row is plain JSON"))
    }
}

pub(crate) fn split_key(key: &[u8]) -> Result<(NamespaceId, ObjectId)> {
    let [_, a, b, c, d, subject @ ..] = <[u8; 37]>::try_from(key).map_err(damaged)?;
    Ok((NamespaceId(u32::from_be_bytes([a, b, c, d])), ObjectId(subject)))
}

pub(crate) fn decode<T: DeserializeOwned>(value: &[u8]) -> Result<T> {
    serde_json::from_slice(value).map_err(damaged)
}

pub(crate) fn damaged(cause: impl ToString) -> IdsError {
    IdsError::Damaged(cause.to_string())
}

/// A class as Cloudflare knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub worker: String,
    pub class: String,
}

/// Marks a class as having foreign ids. It changes only while no server runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClassRecord {
    pub origin: Origin,
    /// Names that are not in the table may have been given ids of the class's own.
    pub has_unlisted_names: bool,
    /// The objects that are still unnamed came from `newUniqueId()`.
    pub is_finished: bool,
    /// `idFromString` takes only the foreign ids that are in the table.
    pub has_strict_ids: bool,
}

impl ClassRecord {
    pub(crate) fn key(namespace: NamespaceId) -> Vec<u8> {
        Kind::Class.key(namespace, [0; 32])
    }

    pub(crate) fn row(&self, namespace: NamespaceId) -> ImportRow {
        Kind::Class.row(namespace, [0; 32], self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    pub name: String,
    /// Empty if there is none.
    pub jurisdiction: String,
}

impl Name {
    pub(crate) fn hash(&self) -> [u8; 32] {
        Sha256::new().chain_update(&self.jurisdiction).chain_update([0]).chain_update(&self.name).finalize().into()
    }

    pub(crate) fn own_id(&self, unique_key: &str) -> ObjectId {
        IdFactory::in_jurisdiction(unique_key, &self.jurisdiction).id_from_name(self.name.as_bytes())
    }

    /// The row that gives this name its id, then the two that tell of a foreign id.
    pub(crate) fn rows(&self, namespace: NamespaceId, id: ObjectId) -> [ImportRow; 3] {
        [
            Kind::IdOfName.row(namespace, self.hash(), &Naming { id: Digits(id), name: self.clone() }),
            Kind::NameOfId.row(namespace, id.0, self),
            Kind::Known.row(namespace, id.0, &self.jurisdiction),
        ]
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Naming {
    pub id: Digits,
    #[serde(flatten)]
    pub name: Name,
}

/// An id as JSON has it.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Digits(pub ObjectId);

impl From<Digits> for String {
    fn from(digits: Digits) -> Self {
        digits.0.to_string()
    }
}

impl TryFrom<String> for Digits {
    type Error = solid_protocol::IdError;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

/// Some of one class's rows, read at once.
pub(crate) struct Found {
    pub namespace: NamespaceId,
    pub rows: HashMap<Vec<u8>, Vec<u8>>,
}

impl Found {
    pub fn has(&self, kind: Kind, id: ObjectId) -> bool {
        self.rows.contains_key(&kind.key(self.namespace, id.0))
    }

    pub fn id_of(&self, name: &Name) -> Result<Option<ObjectId>> {
        Ok(self.value(Kind::IdOfName, name.hash())?.map(|naming: Naming| naming.id.0))
    }

    pub fn name_of(&self, id: ObjectId) -> Result<Option<Name>> {
        self.value(Kind::NameOfId, id.0)
    }

    pub fn jurisdiction_of(&self, id: ObjectId) -> Result<Option<String>> {
        match self.name_of(id)? {
            Some(name) => Ok(Some(name.jurisdiction)),
            None => Ok(self.value(Kind::Known, id.0)?.flatten()),
        }
    }

    pub fn is_unnamed(&self, id: ObjectId) -> bool {
        self.has(Kind::Unnamed, id) && !self.has(Kind::NameOfId, id)
    }

    fn value<T: DeserializeOwned>(&self, kind: Kind, subject: [u8; 32]) -> Result<Option<T>> {
        self.rows.get(&kind.key(self.namespace, subject)).map(|value| decode(value)).transpose()
    }
}
