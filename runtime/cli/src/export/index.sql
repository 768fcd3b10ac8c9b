-- Without a `wrangler_id`, an object's files are in objects/<namespace>/ under its own id.
CREATE TABLE objects (
  namespace INTEGER NOT NULL, id TEXT NOT NULL, name TEXT, wrangler_id TEXT,
  PRIMARY KEY (namespace, id), UNIQUE (namespace, wrangler_id)
) WITHOUT ROWID;
-- For the objects in Wrangler's buckets that were given a class.
CREATE TABLE r2_storage_classes (
  bucket TEXT NOT NULL, version TEXT NOT NULL, storage_class TEXT NOT NULL, PRIMARY KEY (bucket, version)
) WITHOUT ROWID;
-- A `blob` is a file in blobs/. `segments` is JSON: [{size, nonce}, ...].
CREATE TABLE r2_encrypted_objects (
  bucket TEXT NOT NULL, blob TEXT NOT NULL, key TEXT NOT NULL, version TEXT NOT NULL, size INTEGER NOT NULL,
  etag TEXT NOT NULL, uploaded_ms INTEGER NOT NULL, checksums TEXT NOT NULL, http_metadata TEXT NOT NULL,
  custom_metadata TEXT NOT NULL, storage_class TEXT NOT NULL, segments TEXT NOT NULL, PRIMARY KEY (bucket, key)
);
CREATE TABLE r2_uploads (
  bucket TEXT NOT NULL, id TEXT NOT NULL, key TEXT NOT NULL, is_open INTEGER NOT NULL, expires_ms INTEGER NOT NULL,
  storage_class TEXT NOT NULL, http_metadata TEXT NOT NULL, custom_metadata TEXT NOT NULL, key_md5 TEXT,
  PRIMARY KEY (bucket, id)
);
CREATE TABLE r2_parts (
  bucket TEXT NOT NULL, blob TEXT NOT NULL, upload TEXT NOT NULL, number INTEGER NOT NULL, size INTEGER NOT NULL,
  etag TEXT NOT NULL, PRIMARY KEY (bucket, upload, number)
);
