BEGIN;
CREATE TABLE IF NOT EXISTS node (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  starts INTEGER NOT NULL,
  trimmed_batch INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS journal (
  position INTEGER PRIMARY KEY, -- batch << 20 | part
  bytes BLOB, -- NULL if the part is in its batch's file
  file_offset INTEGER,
  file_length INTEGER
);
CREATE TABLE IF NOT EXISTS objects (
  namespace INTEGER NOT NULL,
  id BLOB NOT NULL,
  facet INTEGER NOT NULL,
  name TEXT,
  seq INTEGER NOT NULL,
  pages INTEGER NOT NULL,
  alarm_ms INTEGER,
  PRIMARY KEY (namespace, id, facet)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS objects_by_alarm ON objects (alarm_ms) WHERE alarm_ms IS NOT NULL;
CREATE TABLE IF NOT EXISTS facets (
  namespace INTEGER NOT NULL,
  id BLOB NOT NULL,
  parent INTEGER NOT NULL,
  name TEXT NOT NULL,
  facet INTEGER NOT NULL,
  PRIMARY KEY (namespace, id, parent, name),
  UNIQUE (namespace, id, facet)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS namespaces (
  id INTEGER PRIMARY KEY,
  worker TEXT NOT NULL,
  class TEXT NOT NULL,
  former_class TEXT,
  unique_key TEXT NOT NULL,
  folder TEXT NOT NULL UNIQUE,
  retired INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS migrations (
  worker TEXT NOT NULL,
  tag TEXT NOT NULL,
  UNIQUE (worker, tag)
);
CREATE TABLE IF NOT EXISTS imports (
  key BLOB PRIMARY KEY,
  value BLOB NOT NULL
) WITHOUT ROWID;
-- It keeps step with node.starts until a program that does not know of it opens the store.
CREATE TABLE IF NOT EXISTS vouched (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  starts INTEGER NOT NULL
);
INSERT INTO vouched SELECT 1, 0 WHERE NOT EXISTS (SELECT * FROM node);
UPDATE vouched SET starts = starts + 1;
INSERT INTO node VALUES (1, 1, 0) ON CONFLICT DO UPDATE SET starts = starts + 1;
COMMIT;
