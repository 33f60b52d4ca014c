-- Mailboxes for signing in from another device. Each lasts five minutes at most.
CREATE TABLE market_mailboxes (
    pid        TEXT   PRIMARY KEY,
    -- Encrypted by one device for the other.
    bundle     TEXT,
    has_waiter BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX market_mailboxes_by_expiry ON market_mailboxes (expires_at);
CREATE INDEX market_mailboxes_to_collect ON market_mailboxes (pid)
    WHERE bundle IS NOT NULL AND has_waiter = 1;

-- The posting keys of accounts that are older than the log, as the nodes gave them.
CREATE TABLE market_fetched_keys (
    fetched_for TEXT PRIMARY KEY,
    fetched_key TEXT NOT NULL
);
CREATE INDEX market_fetched_keys_by_key ON market_fetched_keys (fetched_key);
CREATE INDEX market_accounts_by_key ON market_accounts (posting_pubkey);
