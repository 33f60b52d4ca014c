-- What this instance found when it called the others. It does not derive from the log, so a rebuild
-- leaves it alone and the digest leaves it out. Times are the wall clock's.
CREATE TABLE market_probes (
    -- An operator has one listing. Its origin may be too long for a key.
    operator_account     TEXT   PRIMARY KEY,
    -- The listing that was probed. An origin that is listed anew starts afresh.
    origin               TEXT   NOT NULL,
    registered_at        BIGINT NOT NULL,
    -- 'good', 'stale', 'syncing' or 'unreachable'.
    status               TEXT   NOT NULL,
    probed_at            BIGINT NOT NULL,
    due_at               BIGINT NOT NULL,
    consecutive_failures BIGINT NOT NULL,
    -- JSON: what the instance said of itself when it last answered.
    report               TEXT
);
