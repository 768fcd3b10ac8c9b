//! One isolate's memory of the table, and the bound on how long it may hold its thread for new entries.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use solid_engine::durability::DATABASE_FAULT;
use solid_protocol::{NamespaceId, ObjectId};

use crate::rows::Kind;
use crate::{ForeignId, IdsError, ImportedIds, Name, Result};

const MAX_REMEMBERED: usize = 16_384;
/// Waiting is not CPU time, so nothing else would stop a loop over new names.
const MAX_HOLD: Duration = Duration::from_secs(10);
/// A thread that is free for this share of its time never reaches that.
const FREE_SHARE_DIVISOR: u32 = 4;

pub struct ThreadIds {
    shared: Arc<ImportedIds>,
    by_name: HashMap<(NamespaceId, [u8; 32]), ObjectId>,
    by_id: HashMap<(NamespaceId, ObjectId), Option<ForeignId>>,
    held: Duration,
    released: Instant,
}

/// The errors are fit for Workers code. Each method takes only a class that [`Self::covers`].
impl ThreadIds {
    pub fn new(shared: Arc<ImportedIds>) -> Self {
        Self { shared, by_name: HashMap::new(), by_id: HashMap::new(), held: Duration::ZERO, released: Instant::now() }
    }

    pub fn covers(&self, namespace: NamespaceId) -> bool {
        self.shared.covers(namespace)
    }

    /// `own_id` is what the class's key gives for the name.
    pub fn id_from_name(&mut self, namespace: NamespaceId, name: &Name, own_id: ObjectId) -> Result<ObjectId> {
        let key = (namespace, name.hash());
        if let Some(id) = self.by_name.get(&key) {
            return Ok(*id);
        }
        let id = match self.shared.settled_id(namespace, name, own_id).map_err(discreet)? {
            Some(id) => id,
            None => self.hold(|shared| shared.settle(namespace, name, own_id))?,
        };
        Ok(remember(&mut self.by_name, key, id))
    }

    /// For an id that the class's key does not give. `None` refuses it. It comes without a name.
    pub fn id_from_string(&mut self, namespace: NamespaceId, id: ObjectId) -> Result<Option<ForeignId>> {
        if let Some(verdict) = self.by_id.get(&(namespace, id)) {
            return Ok(verdict.clone());
        }
        let verdict = match self.shared.table.describe(namespace, id).map_err(discreet)? {
            Some(known) => Some(ForeignId { name: None, ..known }),
            None => self.hold(|shared| shared.judge(namespace, id))?,
        };
        Ok(remember(&mut self.by_id, (namespace, id), verdict))
    }

    /// What the table says now of an object that is starting. One that it lacks is entered, since it may store something.
    pub fn describe(&self, namespace: NamespaceId, id: ObjectId) -> Result<Option<ForeignId>> {
        let table = &self.shared.table;
        let known = table.describe(namespace, id).map_err(discreet)?;
        if known.is_none() {
            table.rows().add(&[Kind::Known.row(namespace, id.0, &())]).map_err(|cause| discreet(cause.into()))?;
        }
        Ok(known)
    }

    fn hold<T>(&mut self, wait: impl FnOnce(&ImportedIds) -> Result<T>) -> Result<T> {
        let began = Instant::now();
        let held = self.held.saturating_sub((began - self.released) * FREE_SHARE_DIVISOR);
        if held >= MAX_HOLD {
            return Err(IdsError::Refused(
                "Too many new names and ids of an imported class are being looked up at once. Try again, or give \
                 the names to `solid-workerd import names`."
                    .into(),
            ));
        }
        let outcome = wait(&self.shared);
        self.released = Instant::now();
        self.held = held + (self.released - began);
        outcome.map_err(discreet)
    }
}

fn remember<Key: Eq + Hash, Value: Clone>(memory: &mut HashMap<Key, Value>, key: Key, value: Value) -> Value {
    if memory.len() >= MAX_REMEMBERED {
        memory.clear();
    }
    memory.insert(key, value.clone());
    value
}

/// See [`DATABASE_FAULT`].
fn discreet(error: IdsError) -> IdsError {
    let IdsError::Store(cause) = error else { return error };
    tracing::error!("Cannot use the table of imported ids: {cause}");
    IdsError::Refused(format!("The id could not be looked up: {DATABASE_FAULT}."))
}
