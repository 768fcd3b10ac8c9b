//! Object ids, derived exactly as workerd derives them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const HALF: usize = 16;

/// The first stands for none.
pub const JURISDICTIONS: [&str; 5] = ["", "eu", "fedramp", "fedramp-high", "us"];

/// What `DurableObjectId` wraps: 16 bytes that pick the object, then 16 that tie it to its namespace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId(pub [u8; 32]);

impl ObjectId {
    /// Evenly spread bits, for hashing and for choosing a thread.
    pub fn spread(&self) -> u64 {
        self.0.as_chunks().0.iter().fold(0, |bits, word| bits ^ u64::from_le_bytes(*word))
    }
}

impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.spread());
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for ObjectId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| IdError::Malformed)?;
        Ok(Self(bytes))
    }
}

/// The store's number for one class's objects. It survives a rename, and is never given out twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NamespaceId(pub u32);

/// Names one database. The id alone would not: a class that is deleted and declared again has the same ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectKey {
    pub namespace: NamespaceId,
    pub id: ObjectId,
    /// 0 for the object itself, otherwise the number of one of its `ctx.facets`.
    pub facet: u32,
}

impl ObjectKey {
    pub fn new(namespace: NamespaceId, id: ObjectId) -> Self {
        Self { namespace, id, facet: 0 }
    }

    pub fn partition(&self) -> Partition {
        Partition { namespace: self.namespace, first_byte: self.id.0[0] }
    }
}

/// The objects of one class whose ids start alike. In a cluster they have one owner, and move together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub namespace: NamespaceId,
    pub first_byte: u8,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("Invalid Durable Object ID: must be 64 hex digits")]
    Malformed,
    #[error("Durable Object ID is not valid for this namespace.")]
    Foreign,
}

/// Makes and checks the ids of one namespace.
#[derive(Clone)]
pub struct IdFactory {
    keyed: Hmac<Sha256>,
}

impl IdFactory {
    /// Wrangler's `unique_key` is `<worker name>-<class name>`.
    pub fn new(unique_key: &str) -> Self {
        Self { keyed: Hmac::new_from_slice(&Sha256::digest(unique_key)).expect("HMAC takes a key of any length") }
    }

    /// Each jurisdiction has a key of its own, so one name gives a different object in each. Stored ids depend on this.
    pub fn in_jurisdiction(unique_key: &str, jurisdiction: &str) -> Self {
        if jurisdiction.is_empty() {
            Self::new(unique_key)
        } else {
            Self::new(&format!("{unique_key}\0{jurisdiction}"))
        }
    }

    pub fn id_from_name(&self, name: &[u8]) -> ObjectId {
        self.seal(self.mac(name))
    }

    pub fn new_unique_id(&self) -> ObjectId {
        let mut base = [0; HALF];
        getrandom::fill(&mut base).expect("the system has a source of randomness");
        self.seal(base)
    }

    pub fn id_from_string(&self, text: &str) -> Result<ObjectId, IdError> {
        let id: ObjectId = text.parse()?;
        if self.has_made(id) { Ok(id) } else { Err(IdError::Foreign) }
    }

    pub fn has_made(&self, id: ObjectId) -> bool {
        self.mac(&id.0[..HALF]) == id.0[HALF..]
    }

    fn seal(&self, base: [u8; HALF]) -> ObjectId {
        let mut id = [0; 32];
        id[..HALF].copy_from_slice(&base);
        id[HALF..].copy_from_slice(&self.mac(&base));
        ObjectId(id)
    }

    fn mac(&self, data: &[u8]) -> [u8; HALF] {
        *self.keyed.clone().chain_update(data).finalize().into_bytes().first_chunk().expect("SHA-256 gives 32 bytes")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_id_that_wrangler_gives() {
        assert_eq!(
            IdFactory::new("demo-Room").id_from_name(b"room-123").to_string(),
            "caab061855c887e54d64600ff9541ff00bb809cfc6369574cae4d7e471136d98"
        );
    }

    #[test]
    fn only_its_own_namespace_accepts_an_id() {
        let (rooms, users) = (IdFactory::new("demo-Room"), IdFactory::new("demo-User"));
        let id = rooms.new_unique_id();
        assert_eq!(rooms.id_from_string(&id.to_string().to_uppercase()), Ok(id));
        assert_eq!(users.id_from_string(&id.to_string()), Err(IdError::Foreign));
        assert_eq!(rooms.id_from_string("abc"), Err(IdError::Malformed));
    }
}
