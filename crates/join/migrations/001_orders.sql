-- Times are Unix milliseconds. Amounts are in the asset's smallest unit, and BLURT unless a symbol
-- stands beside them. No record of money is ever deleted.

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
    -- The rail last chosen, and then the one that decided the order.
    rail           TEXT,
    renamed_at     BIGINT,
    -- An order is open until it has one of these two. `paid` is the payment's worth.
    review         TEXT,
    paid           BIGINT,
    decided_at     BIGINT,
    CHECK (review IS NULL OR paid IS NULL)
);
CREATE INDEX join_orders_by_username ON join_orders (username);
CREATE INDEX join_orders_by_rail ON join_orders (rail, decided_at);
CREATE INDEX join_orders_open ON join_orders (expires_at) WHERE decided_at IS NULL;

CREATE TABLE join_obligations (
    reference        TEXT   NOT NULL REFERENCES join_orders,
    rail             TEXT   NOT NULL,
    -- An account on a chain, or else a provider's page once that has opened.
    collector        TEXT,
    checkout_url     TEXT,
    amount           BIGINT NOT NULL,
    symbol           TEXT   NOT NULL,
    -- Together, what the amount is worth in BLURT.
    creation_fee     BIGINT NOT NULL,
    starting_balance BIGINT NOT NULL,
    -- The most that it can come to be worth.
    reserved         BIGINT NOT NULL,
    issued_at        BIGINT NOT NULL,
    deadline         BIGINT NOT NULL,
    -- The last block that can pay it, known once the final scan reaches the deadline.
    closure_block    BIGINT,
    -- When its provider said that a slow payment is under way.
    pending_at       BIGINT,
    -- Until this is set, the obligation keeps the scan running.
    closed_at        BIGINT,
    PRIMARY KEY (reference, rail)
);
CREATE INDEX join_obligations_open ON join_obligations (rail, deadline) WHERE closed_at IS NULL;

-- Final transfers, and what providers have received. The id is the rail, then the transfer's place
-- on its chain or the payment's id in `pay`, so none is recorded twice.
CREATE TABLE join_payments (
    id             TEXT   PRIMARY KEY,
    rail           TEXT   NOT NULL,
    reference      TEXT   REFERENCES join_orders,
    sender         TEXT,
    recipient      TEXT,
    amount         BIGINT NOT NULL,
    symbol         TEXT   NOT NULL,
    memo           BYTEA  NOT NULL,
    block          BIGINT,
    transaction_id TEXT,
    standing       TEXT   NOT NULL,
    disposition    TEXT   NOT NULL CHECK (disposition IN ('held', 'consumed', 'refunded')),
    -- Whether it is part of the order's `paid`. It stays so if it is held again.
    counted        BIGINT NOT NULL DEFAULT 0,
    -- What was refunded at the provider, or is disputed there.
    taken_back     BIGINT NOT NULL DEFAULT 0,
    recorded_at    BIGINT NOT NULL
);
CREATE INDEX join_payments_by_time ON join_payments (recorded_at);
CREATE INDEX join_payments_by_order ON join_payments (reference, block);
CREATE INDEX join_payments_held ON join_payments (recipient) WHERE disposition = 'held';

-- A payment's last refund. One that failed leaves the payment held.
CREATE TABLE join_refunds (
    payment        TEXT   PRIMARY KEY REFERENCES join_payments,
    state          TEXT   NOT NULL CHECK (state IN ('pending', 'done', 'failed')),
    destination    TEXT,
    transaction_id TEXT,
    claim_url      TEXT,
    requested_at   BIGINT NOT NULL
);

-- A transfer for an order in a block that is not final yet. It is shown, and decides nothing.
CREATE TABLE join_sightings (
    reference      TEXT   NOT NULL REFERENCES join_orders,
    rail           TEXT   NOT NULL,
    block          BIGINT NOT NULL,
    transaction_id TEXT,
    PRIMARY KEY (reference, rail)
);

-- The signed outbox. A row has at most one live transaction, stored before any node hears of it.
-- Its subject is an order's reference or, for a refund, a payment's id.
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

-- A chain that no block is read from. Its balances are watched instead.
CREATE TABLE join_rests (
    rail          TEXT   PRIMARY KEY,
    balances      TEXT   NOT NULL,
    -- Nothing that touches our accounts is unrecorded up to this block.
    clean_through BIGINT NOT NULL,
    read_at       BIGINT NOT NULL
);

-- Final blocks that are still to be read: the scan skipped them, or an operator asked.
CREATE TABLE join_gaps (
    rail        TEXT   NOT NULL,
    first_block BIGINT NOT NULL,
    last_block  BIGINT NOT NULL,
    next_block  BIGINT NOT NULL,
    -- As they were before it. If they still are, there is nothing in it to find.
    balances    TEXT,
    is_skipped  BIGINT NOT NULL,
    PRIMARY KEY (rail, first_block, last_block)
);

-- Each final transaction that changed the provisioning account's balance.
CREATE TABLE join_movements (
    block          BIGINT NOT NULL,
    place          BIGINT NOT NULL,
    time           BIGINT NOT NULL,
    transaction_id TEXT   NOT NULL,
    -- As in the outbox, if its memo says that it is ours.
    purpose        TEXT,
    subject        TEXT,
    recipient      TEXT,
    received       BIGINT NOT NULL,
    sent           BIGINT NOT NULL,
    creation_fee   BIGINT NOT NULL,
    network_fee    BIGINT NOT NULL,
    PRIMARY KEY (block, place)
);
CREATE INDEX join_movements_by_subject ON join_movements (subject);
CREATE INDEX join_movements_by_time ON join_movements (time);

-- That account's balance, read while nothing was moving it.
CREATE TABLE join_balances (
    block   BIGINT PRIMARY KEY,
    read_at BIGINT NOT NULL,
    balance BIGINT NOT NULL
);
