-- A rebuild fills the new tables and columns, except for the views.

-- The newest X25519 key of each account, in base64.
CREATE TABLE market_chat_keys (
    account    TEXT   PRIMARY KEY,
    chat_pub   TEXT   NOT NULL,
    block      BIGINT NOT NULL,
    trx_id     TEXT   NOT NULL,
    updated_at BIGINT NOT NULL
);

CREATE TABLE market_read_markers (
    account        TEXT   NOT NULL,
    peer           TEXT   NOT NULL,
    -- Any text. '*' stands for every thread with the peer.
    order_permlink TEXT   NOT NULL,
    -- The time that the account sent, and not its block's.
    last_read_at   BIGINT NOT NULL,
    PRIMARY KEY (account, peer, order_permlink)
);
CREATE INDEX market_read_markers_by_time ON market_read_markers (account, last_read_at);

-- What an account has encrypted for itself.
CREATE TABLE market_blobs (
    account    TEXT   NOT NULL,
    -- The id of the op.
    kind       TEXT   NOT NULL,
    enc        TEXT   NOT NULL,
    block      BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (account, kind)
);

-- The messages between two accounts about one order, summed up. Each account has its own row.
CREATE TABLE market_threads (
    account        TEXT   NOT NULL,
    -- '' if the messages cite no order.
    order_permlink TEXT   NOT NULL,
    peer           TEXT   NOT NULL,
    messages       BIGINT NOT NULL,
    last_at        BIGINT NOT NULL,
    is_last_mine   BIGINT NOT NULL,
    -- The peer's name, once the peer has written. Both engines sort bytes alike.
    enquirer       BYTEA,
    PRIMARY KEY (account, order_permlink, peer)
);
CREATE INDEX market_threads_by_time ON market_threads (account, last_at);
CREATE INDEX market_threads_by_enquirer ON market_threads (account, order_permlink, enquirer)
    WHERE enquirer IS NOT NULL;

-- Whether the recipient has never written to the sender, and is not blocking the sender.
ALTER TABLE market_conversations ADD COLUMN is_waiting BIGINT NOT NULL DEFAULT 0;
CREATE INDEX market_conversations_waiting ON market_conversations (recipient, is_waiting, last_at)
    WHERE is_waiting = 1;

-- The op that began the current block.
ALTER TABLE market_blocks ADD COLUMN since_block BIGINT NOT NULL DEFAULT 0;
ALTER TABLE market_blocks ADD COLUMN since_trx_id TEXT NOT NULL DEFAULT '';
ALTER TABLE market_blocks ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX market_blocks_by_time ON market_blocks (blocker, created_at) WHERE is_blocked = 1;

-- Bids for the featured slots.
CREATE TABLE market_bids (
    block            BIGINT NOT NULL,
    trx_in_block     BIGINT NOT NULL,
    account          TEXT   NOT NULL,
    order_permlink   TEXT   NOT NULL,
    hours            BIGINT NOT NULL,
    -- Thousandths of BLURT.
    paid             BIGINT NOT NULL,
    -- Millionths of BLURT for each hour.
    rate             BIGINT NOT NULL,
    effective_at     BIGINT NOT NULL,
    expires_at       BIGINT NOT NULL,
    extension_count  BIGINT NOT NULL,
    last_extended_at BIGINT,
    -- Whether it had expired when a later bid was ranked. A search for holders skips these.
    has_ended        BIGINT NOT NULL,
    PRIMARY KEY (block, trx_in_block)
);
CREATE INDEX market_bids_by_account ON market_bids (account, block, trx_in_block);
CREATE INDEX market_bids_by_start ON market_bids (effective_at);
CREATE INDEX market_bids_by_rank ON market_bids (has_ended, rate DESC, block, trx_in_block)
    WHERE has_ended = 0;
CREATE INDEX market_bids_by_end ON market_bids (has_ended, expires_at) WHERE has_ended = 0;

-- The payment methods that this instance's operator has added. A row stays after its removal.
CREATE TABLE market_payment_methods (
    key         TEXT   PRIMARY KEY,
    name        TEXT   NOT NULL,
    description TEXT   NOT NULL,
    category    TEXT   NOT NULL,
    url         TEXT,
    is_removed  BIGINT NOT NULL
);

-- How often each order was viewed on this instance. The time is the wall clock's.
CREATE TABLE market_views (
    account    TEXT   NOT NULL,
    permlink   TEXT   NOT NULL,
    views      BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (account, permlink)
);

-- The time of the operator's first registration.
ALTER TABLE market_operators ADD COLUMN registered_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX market_operators_by_time ON market_operators (registered_at);

CREATE INDEX market_reviews_by_author ON market_reviews (reviewer, created_at DESC, id);
DROP INDEX market_responses_by_review;
CREATE INDEX market_responses_by_review ON market_responses (review_id, created_at, trx_in_block);

-- For an account's orders, and for the feeds.
CREATE INDEX market_orders_by_owner ON market_orders (account, updated_at);
CREATE INDEX market_orders_paid_by_time ON market_orders (updated_at)
    WHERE status = 'live' AND fee_status IN ('verified', 'verified_by_attestation');
CREATE INDEX market_orders_paid_by_asset ON market_orders (asset, updated_at)
    WHERE status = 'live' AND fee_status IN ('verified', 'verified_by_attestation');
