-- Times are Unix milliseconds. Amounts are in the asset's smallest unit, and BLURT unless a symbol
-- stands beside them. Nothing here is ever deleted, except sightings.

CREATE TABLE join_orders (
    reference      TEXT   PRIMARY KEY,
    username       TEXT   NOT NULL,
    owner_key      TEXT   NOT NULL,
    active_key     TEXT   NOT NULL,
    posting_key    TEXT   NOT NULL,
    memo_key       TEXT   NOT NULL,
    referrer       TEXT   NOT NULL,
    campaign       TEXT,
    created_at     BIGINT NOT NULL,
    expires_at     BIGINT NOT NULL,
    abandoned_at   BIGINT,
    token_hash     BYTEA  NOT NULL UNIQUE,
    readable_until BIGINT NOT NULL,
    -- When the last challenge that resumed it was issued. Only a later one resumes it again.
    challenged_at  BIGINT,
    -- An order is open until it has one of these two.
    review         TEXT,
    paid           BIGINT,
    decided_at     BIGINT,
    CHECK (review IS NULL OR paid IS NULL)
);
CREATE INDEX join_orders_by_username ON join_orders (username);
CREATE INDEX join_orders_open ON join_orders (expires_at) WHERE decided_at IS NULL;

CREATE TABLE join_obligations (
    reference        TEXT   NOT NULL REFERENCES join_orders,
    rail             TEXT   NOT NULL,
    collector        TEXT   NOT NULL,
    amount           BIGINT NOT NULL,
    symbol           TEXT   NOT NULL,
    -- Together, what the amount is worth in BLURT.
    creation_fee     BIGINT NOT NULL,
    starting_balance BIGINT NOT NULL,
    issued_at        BIGINT NOT NULL,
    deadline         BIGINT NOT NULL,
    -- The last block that can pay it, known once the final scan reaches the deadline.
    closure_block    BIGINT,
    -- Until this is set, the obligation keeps the scan running.
    closed_at        BIGINT,
    PRIMARY KEY (reference, rail)
);
CREATE INDEX join_obligations_open ON join_obligations (rail, deadline) WHERE closed_at IS NULL;

-- Final transfers only. The id is the transfer's place on its chain, so none is recorded twice.
CREATE TABLE join_payments (
    id             TEXT   PRIMARY KEY,
    rail           TEXT   NOT NULL,
    reference      TEXT   REFERENCES join_orders,
    sender         TEXT   NOT NULL,
    recipient      TEXT   NOT NULL,
    amount         BIGINT NOT NULL,
    symbol         TEXT   NOT NULL,
    memo           BYTEA  NOT NULL,
    block          BIGINT,
    transaction_id TEXT,
    standing       TEXT   NOT NULL,
    disposition    TEXT   NOT NULL CHECK (disposition IN ('held', 'consumed', 'refunded')),
    recorded_at    BIGINT NOT NULL
);
CREATE INDEX join_payments_by_order ON join_payments (reference, block);
CREATE INDEX join_payments_held ON join_payments (recipient) WHERE disposition = 'held';

-- A transfer for an order in a block that is not final yet. It is shown, and decides nothing.
CREATE TABLE join_sightings (
    reference      TEXT   NOT NULL REFERENCES join_orders,
    rail           TEXT   NOT NULL,
    block          BIGINT NOT NULL,
    transaction_id TEXT,
    PRIMARY KEY (reference, rail)
);

-- The signed outbox. A row has at most one live transaction, stored before any node hears of it.
CREATE TABLE join_chain_transactions (
    subject           TEXT   NOT NULL,
    purpose           TEXT   NOT NULL,
    attempts          BIGINT NOT NULL,
    waiting_for_funds BIGINT NOT NULL,
    -- The live attempt.
    transaction_id    TEXT,
    signed            TEXT,
    expiration        BIGINT,
    accepted          BIGINT,
    refused           BIGINT,
    send_at           BIGINT,
    last_failure      TEXT,
    -- Where it was seen. The id differs from the attempt's if it was signed before a restore.
    included_id       TEXT,
    included_block    BIGINT,
    included_time     BIGINT,
    included_amount   BIGINT,
    -- Until this is set, the row keeps the scan running.
    ending            TEXT,
    PRIMARY KEY (subject, purpose)
);
CREATE INDEX join_chain_transactions_unfinished ON join_chain_transactions (subject)
    WHERE ending IS NULL;

CREATE TABLE join_scans (
    rail           TEXT   PRIMARY KEY,
    chain_id       TEXT   NOT NULL,
    -- The last final block whose meaning is recorded.
    cursor_id      TEXT   NOT NULL,
    cursor_time    BIGINT NOT NULL,
    tip_block      BIGINT NOT NULL,
    -- What the provisioning account received in blocks that are not final yet.
    unfinal_inflow BIGINT NOT NULL
);
