-- The next start derives this table again, which fills the new columns.
ALTER TABLE market_operator_blocks ADD COLUMN since_block BIGINT NOT NULL DEFAULT 0;
ALTER TABLE market_operator_blocks ADD COLUMN since_trx_id TEXT NOT NULL DEFAULT '';
ALTER TABLE market_operator_blocks ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE market_operator_blocks ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0;

-- Goes up with each local change to what is shown, so that every process reads the tables again.
ALTER TABLE market_cursor ADD COLUMN local_changes BIGINT NOT NULL DEFAULT 0;

-- Blocks and unblocks that were made on this instance, with no op. Times are the wall clock's.
CREATE TABLE market_local_blocks (
    blocked     TEXT   PRIMARY KEY,
    is_blocked  BIGINT NOT NULL,
    reason      TEXT   NOT NULL,
    since_block BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    updated_at  BIGINT NOT NULL
);

-- The accounts whose orders are hidden. Of an op and a local decision, the later one counts.
CREATE VIEW market_hidden_accounts AS
    SELECT blocked, reason, since_block, since_trx_id, created_at, updated_at
    FROM market_operator_blocks op
    WHERE is_blocked = 1 AND NOT EXISTS (
        SELECT 1 FROM market_local_blocks WHERE blocked = op.blocked AND updated_at > op.updated_at)
    UNION ALL
    SELECT blocked, reason, since_block, 'local', created_at, updated_at
    FROM market_local_blocks here
    WHERE is_blocked = 1 AND NOT EXISTS (
        SELECT 1 FROM market_operator_blocks
        WHERE blocked = here.blocked AND updated_at >= here.updated_at);

-- Flags that this instance's operator has found to be wrong.
CREATE TABLE market_cleared_flags (
    subject    TEXT   NOT NULL,
    other      TEXT   NOT NULL,
    kind       TEXT   NOT NULL,
    cleared_at BIGINT NOT NULL,
    PRIMARY KEY (subject, other, kind)
);

-- The flags that count against the reputations that are shown. Verdicts read market_flags.
CREATE VIEW market_standing_flags AS
    SELECT subject, other, kind, raised_at FROM market_flags flag
    WHERE NOT EXISTS (
        SELECT 1 FROM market_cleared_flags
        WHERE subject = flag.subject AND other = flag.other AND kind = flag.kind);
