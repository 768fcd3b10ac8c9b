//! Leases, mailboxes, gates, the journal and alarms.
