//! PostgreSQL's SQL. `[rows]` arrive as one array for each column.

use crate::statement::{BURIED_EPOCH, PART_BITS, Statement};

const NOW_US: &str = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

/// Every statement has an index made for it, and the journal's statistics are always out of date, so the planner gets no
/// choice. `synchronous_commit` is pinned, so that a reload of the server's settings cannot weaken it.
pub(super) const SESSION: &str = "
    SET default_transaction_isolation = 'read committed'; SET statement_timeout = '5s'; SET lock_timeout = '200ms';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', current_setting('synchronous_commit'), false)";

/// A reader that stalls would keep vacuum from removing anything.
pub(super) const BEGIN_SNAPSHOT: &str = "
    BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET statement_timeout = '60s'; SET idle_in_transaction_session_timeout = '10min'";

pub(super) const SETTINGS: &str = "
    SELECT name, current_setting(name) FROM
        unnest(ARRAY['fsync', 'full_page_writes', 'synchronous_commit', 'default_transaction_read_only']) AS name
    UNION ALL SELECT 'pg_is_in_recovery()', pg_is_in_recovery()::text
    UNION ALL SELECT 'an unlogged table', relname::text FROM pg_class WHERE relpersistence <> 'p' AND oid = ANY(ARRAY(
        SELECT to_regclass('solid_' || name)::oid FROM
            unnest(ARRAY['documents', 'nodes', 'fences', 'journal', 'objects', 'facets', 'chunks', 'imports']) AS name))";

/// A statement commits only when the message after it arrives. A client that stalls between the two keeps its locks, and
/// no timeout of the server's covers that. Since no transaction of ours writes, nothing else of ours looks like this.
pub(super) const END_STALLED_SESSIONS: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user
        AND application_name = current_setting('application_name')
        AND backend_xid IS NOT NULL AND wait_event = 'ClientRead' AND query_start < now() - interval '100ms'";

pub(super) fn create_schema(version: i64, secret_hex: &str) -> String {
    format!(
        "{} INSERT INTO solid_documents VALUES
            ('schema', {version}, decode('{secret_hex}', 'hex')), ('nodes', 0, ''), ('placement', 0, ''), ('catalog', 0, '')",
        include_str!("schema.sql")
    )
}

pub(super) const CREATE_IMPORTS: &str =
    "CREATE TABLE IF NOT EXISTS solid_imports (id bytea PRIMARY KEY, bytes bytea NOT NULL)";

/// The fence's row, whose three values follow `count` others.
fn fence(count: usize) -> String {
    let [node, lane, epoch] = [1, 2, 3].map(|offset| count + offset);
    format!("solid_fences WHERE node = ${node} AND lane = ${lane} AND epoch = ${epoch} FOR SHARE")
}

pub(super) fn text(statement: Statement) -> String {
    let fenced = |count| format!("EXISTS (SELECT FROM {})", fence(count));
    let objects = "SELECT id, name, alarm_ms, seq, pages FROM solid_objects";
    let insert_imports = "INSERT INTO solid_imports SELECT * FROM unnest($1::bytea[], $2::bytea[]) WHERE";
    match statement {
        Statement::Document => "SELECT version, bytes FROM solid_documents WHERE name = $1 AND version <> $2".into(),
        Statement::ReplaceDocument => format!(
            "UPDATE solid_documents SET version = version + 1, bytes = $1 WHERE name = $2 AND version = $3 AND {}",
            fenced(3)
        ),
        Statement::CountNode => {
            "UPDATE solid_documents SET version = version + 1 WHERE name = 'nodes' AND version = $1".into()
        }

        Statement::AddFences => "INSERT INTO solid_fences VALUES ($1, 0, 0), ($1, 1, 0)".into(),
        Statement::Fence => "SELECT epoch FROM solid_fences WHERE node = $1 AND lane = $2 AND epoch = $3".into(),
        Statement::RaiseEpoch => {
            "UPDATE solid_fences SET epoch = $1 WHERE node = $2 AND lane = $3 AND epoch <= $4".into()
        }

        Statement::AddNode => format!("INSERT INTO solid_nodes VALUES ($1, $2, '', 0, {NOW_US}, {NOW_US} + $3)"),
        Statement::Renew => format!("UPDATE solid_nodes SET expires_us = {NOW_US} + $1 WHERE id = $2 AND executor = 0"),
        Statement::Offer => format!("UPDATE solid_nodes SET namespaces = $1 WHERE id = $2 AND {}", fenced(2)),
        Statement::Nodes => format!(
            "SELECT id, address, namespaces, executor, expires_us - {NOW_US}, {NOW_US} - joined_us
            FROM solid_nodes ORDER BY id"
        ),
        Statement::Bury => format!(
            "WITH buried AS (
                UPDATE solid_nodes SET executor = $1 WHERE id = $2 AND executor IN ($3, $4)
                    AND (executor <> 0 OR $5::bigint = 1 OR expires_us <= {NOW_US}) AND {}
                RETURNING id)
            UPDATE solid_fences SET epoch = {BURIED_EPOCH} WHERE node = (SELECT id FROM buried)",
            fenced(5)
        ),
        Statement::RemoveNode => format!(
            "WITH removed AS (DELETE FROM solid_nodes WHERE id = $1 AND {} RETURNING id)
            DELETE FROM solid_fences WHERE node = (SELECT id FROM removed)",
            fenced(1)
        ),

        Statement::AddPart => {
            format!("INSERT INTO solid_journal SELECT node, $1, $2, $3 FROM {} ON CONFLICT DO NOTHING", fence(3))
        }
        Statement::PartSizes => format!(
            "SELECT position, size, CASE WHEN position = position >> {PART_BITS} << {PART_BITS} THEN node ELSE (
                SELECT node FROM solid_journal WHERE node = $1 AND position = part.position >> {PART_BITS} << {PART_BITS}
            ) END FROM solid_journal AS part WHERE node = $1 AND position BETWEEN $2 AND $3 ORDER BY position LIMIT $4"
        ),
        Statement::Parts => {
            "SELECT position, bytes FROM solid_journal WHERE node = $1 AND position BETWEEN $2 AND $3 ORDER BY position"
                .into()
        }
        Statement::DeleteParts => {
            format!("DELETE FROM solid_journal WHERE node = $1 AND position BETWEEN $2 AND $3 AND {}", fenced(3))
        }

        Statement::Objects => format!("{objects} WHERE id = ANY($1)"),
        Statement::Alarms => format!("{objects} WHERE alarm_ms IS NOT NULL AND id BETWEEN $1 AND $2 ORDER BY id LIMIT $3"),
        Statement::ObjectKeys => "SELECT id FROM solid_objects WHERE id > $1 ORDER BY id LIMIT $2".into(),
        Statement::FindObjects => "SELECT id FROM solid_objects WHERE id BETWEEN $1 AND $2 AND pages > 0
            AND (id BETWEEN $3 AND $4 OR position($5::bytea IN name) > 0) ORDER BY id LIMIT $6"
            .into(),
        Statement::CountObjects => "SELECT count(*) FILTER (WHERE substr(id, 37) = decode('00000000', 'hex')),
            coalesce(sum(pages), 0)::bigint FROM solid_objects WHERE id BETWEEN $1 AND $2 AND pages > 0"
            .into(),
        Statement::SaveObjects => format!(
            "INSERT INTO solid_objects
            SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bigint[], $4::bigint[], $5::bigint[]) WHERE {}
            ON CONFLICT (id) DO UPDATE
            SET (name, alarm_ms, seq, pages) = (excluded.name, excluded.alarm_ms, excluded.seq, excluded.pages)",
            fenced(5)
        ),

        Statement::Facets => {
            "SELECT id, name, parent FROM solid_facets WHERE id > $1 AND id <= $2 ORDER BY id LIMIT $3".into()
        }
        Statement::NamedFacet => {
            "SELECT id FROM solid_facets WHERE id BETWEEN $1 AND $2 AND parent = $3 AND name = $4".into()
        }
        Statement::LastFacet => "SELECT id FROM solid_facets WHERE id BETWEEN $1 AND $2 ORDER BY id DESC LIMIT 1".into(),
        Statement::SaveFacets => format!(
            "INSERT INTO solid_facets SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]) WHERE {}
            ON CONFLICT (id) DO UPDATE SET (name, parent) = (excluded.name, excluded.parent)",
            fenced(3)
        ),

        Statement::Chunks => "SELECT id, bytes, hash FROM solid_chunks WHERE id = ANY($1)".into(),
        Statement::ChunkHashes => {
            "SELECT id, hash FROM solid_chunks WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT $3".into()
        }
        Statement::SaveChunks => format!(
            "INSERT INTO solid_chunks (id, bytes, hash) SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) WHERE {}
            ON CONFLICT (id) DO UPDATE SET (bytes, hash) = (excluded.bytes, excluded.hash)",
            fenced(3)
        ),
        Statement::DeleteChunks => format!("DELETE FROM solid_chunks WHERE id BETWEEN $1 AND $2 AND {}", fenced(2)),
        Statement::DeleteChunkKeys => format!("DELETE FROM solid_chunks WHERE id = ANY($1) AND {}", fenced(1)),

        Statement::Imports => "SELECT id, bytes FROM solid_imports WHERE id = ANY($1)".into(),
        Statement::ImportRange => {
            "SELECT id, bytes FROM solid_imports WHERE id > $1 AND id <= $2 ORDER BY id LIMIT $3".into()
        }
        Statement::AddImports => format!("{insert_imports} {} ON CONFLICT DO NOTHING", fenced(2)),
        Statement::PutImports => {
            format!("{insert_imports} {} ON CONFLICT (id) DO UPDATE SET bytes = excluded.bytes", fenced(2))
        }
        Statement::DeleteImports => format!("DELETE FROM solid_imports WHERE id = ANY($1) AND {}", fenced(1)),
    }
}
