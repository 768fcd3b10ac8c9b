//! Leases, mailboxes, gates, the journal and alarms.

mod catalog;
pub mod durability;
pub mod shard;
pub mod store;

pub use solid_clock as clock;
pub use solid_storage::bound_sqlite_memory;
