//! MySQL's SQL, in forms that MariaDB has too.
//!
//! The server runs a statement only once it has all of it, and commits before it replies, so a client that stalls holds
//! no lock. An `INSERT` takes its last value from the fence's row: without the row that is a NULL, which is refused.

use crate::statement::{BURIED_EPOCH, PART_BITS, Statement};

const NOW_US: &str = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";
const FENCE: &str = "solid_fences WHERE node = ? AND lane = ? AND epoch = ?";

/// `READ COMMITTED` takes no locks on gaps, through which nodes would wait for each other.
pub(super) const SESSION: [&str; 2] = [
    "SET NAMES binary, autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0,
        sql_select_limit = 18446744073709551615, sql_big_selects = 1, innodb_lock_wait_timeout = 4,
        lock_wait_timeout = 30, wait_timeout = 600",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];

pub(super) const BEGIN_SNAPSHOT: [&str; 2] = [
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
];

pub(super) const VARIABLES: &str = "SHOW VARIABLES WHERE Variable_name IN ('innodb_flush_log_at_trx_commit', 'log_bin',
    'sync_binlog', 'binlog_format', 'innodb_doublewrite', 'innodb_flush_method', 'read_only', 'innodb_read_only',
    'max_allowed_packet', 'wsrep_on')";

pub(super) const OTHER_ENGINES: &str = "SELECT 'a table outside InnoDB', table_name FROM information_schema.tables
    WHERE table_schema = DATABASE() AND engine <> 'InnoDB' AND table_name IN ('solid_documents', 'solid_nodes',
        'solid_fences', 'solid_journal', 'solid_objects', 'solid_facets', 'solid_chunks', 'solid_imports')";

/// Each commits by itself and may be repeated. The last marks the schema as whole.
pub(super) fn create_schema(version: i64, secret_hex: &str) -> Vec<String> {
    let documents = format!(
        "INSERT INTO solid_documents VALUES
            ('schema', {version}, x'{secret_hex}'), ('nodes', 0, ''), ('placement', 0, ''), ('catalog', 0, '')"
    );
    include_str!("schema.sql").trim().split_terminator(';').map(String::from).chain([documents]).collect()
}

pub(super) const CREATE_IMPORTS: &str = "CREATE TABLE IF NOT EXISTS solid_imports (
    id VARBINARY(80) PRIMARY KEY, bytes MEDIUMBLOB NOT NULL) ENGINE = InnoDB ROW_FORMAT = DYNAMIC";

/// `rows` counts the `[rows]` of a statement that takes them.
pub(super) fn text(statement: Statement, rows: usize) -> String {
    let fenced = format!("EXISTS (SELECT 1 FROM {FENCE} LOCK IN SHARE MODE)");
    // For statements that change `solid_fences`, which may read it only through a temporary table.
    let fence_table = format!("(SELECT node FROM {FENCE} LIMIT 1 LOCK IN SHARE MODE) AS fence");
    let objects = "SELECT id, name, alarm_ms, seq, pages FROM solid_objects";
    let keys = || vec!["?"; rows].join(", ");
    let values = || {
        let leading = "?, ".repeat(statement.row_width().unwrap_or(1) - 1);
        let other_rows = format!("({leading}?), ").repeat(rows - 1);
        format!("VALUES {other_rows}({leading}(SELECT ? FROM {FENCE} LOCK IN SHARE MODE))")
    };
    match statement {
        Statement::Document => "SELECT version, bytes FROM solid_documents WHERE name = ? AND version <> ?".into(),
        Statement::ReplaceDocument => format!(
            "UPDATE solid_documents SET version = version + 1, bytes = ? WHERE name = ? AND version = ? AND {fenced}"
        ),
        Statement::CountNode => {
            "UPDATE solid_documents SET version = version + 1 WHERE name = 'nodes' AND version = ?".into()
        }

        Statement::AddFences => {
            "INSERT INTO solid_fences SELECT ?, lane, 0 FROM (SELECT 0 AS lane UNION SELECT 1) AS lanes".into()
        }
        Statement::Fence => format!("SELECT epoch FROM {FENCE}"),
        Statement::RaiseEpoch => "UPDATE solid_fences SET epoch = ? WHERE node = ? AND lane = ? AND epoch <= ?".into(),

        Statement::AddNode => format!("INSERT INTO solid_nodes VALUES (?, ?, '', 0, {NOW_US}, {NOW_US} + ?)"),
        Statement::Renew => format!("UPDATE solid_nodes SET expires_us = {NOW_US} + ? WHERE id = ? AND executor = 0"),
        Statement::Offer => format!("UPDATE solid_nodes SET namespaces = ? WHERE id = ? AND {fenced}"),
        Statement::Nodes => format!(
            "SELECT id, address, namespaces, executor, expires_us - {NOW_US}, {NOW_US} - joined_us
            FROM solid_nodes ORDER BY id"
        ),
        Statement::Bury => format!(
            "UPDATE solid_nodes JOIN solid_fences AS shut ON shut.node = id
            SET executor = ?, shut.epoch = {BURIED_EPOCH}
            WHERE id = ? AND executor IN (?, ?) AND (executor <> 0 OR ? = 1 OR expires_us <= {NOW_US})
                AND EXISTS (SELECT 1 FROM {fence_table})"
        ),
        Statement::RemoveNode => format!(
            "DELETE solid_nodes, shut FROM solid_nodes JOIN solid_fences AS shut ON shut.node = id
            WHERE id = ? AND EXISTS (SELECT 1 FROM {fence_table})"
        ),

        Statement::AddPart => format!(
            "REPLACE INTO solid_journal (position, size, bytes, node)
            VALUES (?, ?, ?, (SELECT node FROM {FENCE} LOCK IN SHARE MODE))"
        ),
        Statement::PartSizes => format!(
            "SELECT position, size, IF(position = position >> {PART_BITS} << {PART_BITS}, node, (
                SELECT node FROM solid_journal WHERE node = part.node
                    AND position = CAST(part.position >> {PART_BITS} << {PART_BITS} AS SIGNED)
            )) FROM solid_journal AS part WHERE node = ? AND position BETWEEN ? AND ? ORDER BY position LIMIT ?"
        ),
        Statement::Parts => {
            "SELECT position, bytes FROM solid_journal WHERE node = ? AND position BETWEEN ? AND ? ORDER BY position"
                .into()
        }
        Statement::DeleteParts => {
            format!("DELETE FROM solid_journal WHERE node = ? AND position BETWEEN ? AND ? AND {fenced}")
        }

        Statement::Objects => format!("{objects} WHERE id IN ({})", keys()),
        Statement::Alarms => format!(
            "{objects} FORCE INDEX (solid_objects_with_alarms) WHERE has_alarm = 1 AND id BETWEEN ? AND ?
            ORDER BY id LIMIT ?"
        ),
        Statement::ObjectKeys => "SELECT id FROM solid_objects WHERE id > ? ORDER BY id LIMIT ?".into(),
        Statement::FindObjects => "SELECT id FROM solid_objects WHERE id BETWEEN ? AND ? AND pages > 0
            AND (id BETWEEN ? AND ? OR LOCATE(?, name) > 0) ORDER BY id LIMIT ?"
            .into(),
        Statement::CountObjects => "SELECT COUNT(IF(RIGHT(id, 4) = x'00000000', 1, NULL)),
            CAST(COALESCE(SUM(pages), 0) AS SIGNED) FROM solid_objects WHERE id BETWEEN ? AND ? AND pages > 0"
            .into(),
        Statement::SaveObjects => format!("REPLACE INTO solid_objects (id, name, alarm_ms, seq, pages) {}", values()),

        Statement::Facets => {
            "SELECT id, name, parent FROM solid_facets WHERE id > ? AND id <= ? ORDER BY id LIMIT ?".into()
        }
        Statement::NamedFacet => {
            "SELECT id FROM solid_facets WHERE id BETWEEN ? AND ? AND parent = ? AND name = ?".into()
        }
        Statement::LastFacet => "SELECT id FROM solid_facets WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1".into(),
        Statement::SaveFacets => format!("REPLACE INTO solid_facets (id, name, parent) {}", values()),

        Statement::Chunks => format!("SELECT id, bytes, hash FROM solid_chunks WHERE id IN ({})", keys()),
        Statement::ChunkHashes => {
            "SELECT id, hash FROM solid_chunks WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?".into()
        }
        Statement::SaveChunks => format!("REPLACE INTO solid_chunks (id, bytes, hash) {}", values()),
        Statement::DeleteChunks => format!("DELETE FROM solid_chunks WHERE id BETWEEN ? AND ? AND {fenced}"),
        Statement::DeleteChunkKeys => format!("DELETE FROM solid_chunks WHERE id IN ({}) AND {fenced}", keys()),

        Statement::Imports => format!("SELECT id, bytes FROM solid_imports WHERE id IN ({})", keys()),
        Statement::ImportRange => {
            "SELECT id, bytes FROM solid_imports WHERE id > ? AND id <= ? ORDER BY id LIMIT ?".into()
        }
        Statement::AddImports => {
            format!("INSERT INTO solid_imports (id, bytes) {} ON DUPLICATE KEY UPDATE id = id", values())
        }
        Statement::PutImports => format!("REPLACE INTO solid_imports (id, bytes) {}", values()),
        Statement::DeleteImports => format!("DELETE FROM solid_imports WHERE id IN ({}) AND {fenced}", keys()),
    }
}
