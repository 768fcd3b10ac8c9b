//! An object's facets, asked of the store once each time that the object is loaded.

use std::collections::BTreeMap;

use solid_protocol::ObjectKey;

use super::{Remote, off_runtime};
use crate::durability::DurabilityError;
use crate::durability::shared::Shared;

type Facets = Vec<(String, u32)>;

impl Remote {
    pub fn facets_of(&self, shared: &Shared, parent: ObjectKey) -> Result<Facets, DurabilityError> {
        with_facets(self, shared, parent, |facets| {
            facets.iter().map(|(name, number)| (name.clone(), *number)).collect()
        })
    }

    pub fn facet_number(&self, shared: &Shared, parent: ObjectKey, name: &str) -> Result<u32, DurabilityError> {
        if let Some(number) = with_facets(self, shared, parent, |facets| facets.get(name).copied())? {
            return Ok(number);
        }
        let number = off_runtime(|| self.store.facet_number(parent, name))?;
        with_facets(self, shared, parent, |facets| facets.insert(name.into(), number)).map(|_| number)
    }
}

fn with_facets<T>(
    remote: &Remote,
    shared: &Shared,
    parent: ObjectKey,
    use_facets: impl FnOnce(&mut BTreeMap<String, u32>) -> T,
) -> Result<T, DurabilityError> {
    let mut ledger = shared.ledger.lock();
    let holding = ledger.holdings.of(parent).ok_or(DurabilityError::LeaseLost)?.number;
    if let Some(facets) = ledger.objects.get_mut(&parent).and_then(|account| account.facets.as_mut()) {
        return Ok(use_facets(facets));
    }
    drop(ledger);
    let mut facets = off_runtime(|| remote.store.facets_of(parent))?.into_iter().collect();
    let used = use_facets(&mut facets);
    let mut ledger = shared.ledger.lock();
    ledger.holdings.of(parent).filter(|held| held.number == holding).ok_or(DurabilityError::LeaseLost)?;
    if let Some(account) = ledger.objects.get_mut(&parent) {
        account.facets = Some(facets);
    }
    Ok(used)
}
