-- A file's row is written before its bytes and deleted after them, so no bytes are ever without one.
CREATE TABLE files_uploads (
    id             TEXT   PRIMARY KEY,
    name           TEXT   NOT NULL,
    media_type     TEXT   NOT NULL,
    size           BIGINT NOT NULL,
    -- Only a picture has a thumbnail, which has the picture's media type.
    thumbnail_size BIGINT,
    is_public      BIGINT NOT NULL,
    -- The user whose erasure deletes it.
    owner          TEXT,
    -- NULL while an app keeps it. Otherwise it is not served, and is deleted at this time.
    delete_at      BIGINT
);
CREATE INDEX files_uploads_by_owner ON files_uploads (owner) WHERE owner IS NOT NULL;
CREATE INDEX files_uploads_by_delete_time ON files_uploads (delete_at) WHERE delete_at IS NOT NULL;
