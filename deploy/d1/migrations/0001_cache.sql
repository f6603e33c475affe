CREATE TABLE IF NOT EXISTS shadowd_cache (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL, expires_at INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS shadowd_cache_expires ON shadowd_cache (expires_at);
CREATE TABLE IF NOT EXISTS shadowd_blobs (key TEXT PRIMARY KEY NOT NULL, bytes BLOB NOT NULL, content_type TEXT NOT NULL, expires_at INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS shadowd_blobs_expires ON shadowd_blobs (expires_at);
