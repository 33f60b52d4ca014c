-- Times are Unix milliseconds, and a block's time unless they say otherwise. Flags are 0 or 1.
-- A column marked JSON holds compact JSON text. It can nest 2,000 deep, so pass it on unparsed.
--
-- Whatever a reader may cache carries the block that last changed it. So what has changed since
-- block N is `WHERE changed_block > N`, for as long as the cursor's generation stays the same.

-- One row, which commits with every change to the other tables.
CREATE TABLE market_cursor (
    -- The last block that was applied: 0 and NULL before the first.
    block           BIGINT NOT NULL,
    block_id        TEXT,
    block_time      BIGINT,
    -- Which chain the log is of, and where it begins.
    chain_id        TEXT,
    first_block     BIGINT,
    -- Whether the final block was ever reached.
    caught_up       BIGINT NOT NULL,
    -- Goes up when the tables are derived anew, by a rebuild or an import.
    generation      BIGINT NOT NULL,
    -- The handlers' version and the settings' hash that the tables were derived with.
    derived_with    TEXT   NOT NULL,
    last_review_id  BIGINT NOT NULL,
    last_message_id BIGINT NOT NULL
);
INSERT INTO market_cursor VALUES (0, NULL, NULL, NULL, NULL, 0, 0, '', 0, 0);

-- Everything that a verdict depends on, in chain order. All the tables below derive from it.
CREATE TABLE market_log (
    block        BIGINT NOT NULL,
    trx_in_block BIGINT NOT NULL,
    op_in_trx    BIGINT NOT NULL,
    time         BIGINT NOT NULL,
    -- JSON: a Morphit op, a transfer beside one, an account's creation, or a sweep.
    event        TEXT   NOT NULL,
    -- The rest is for ops. The payload is the bytes on the chain, whatever they are.
    payload      BYTEA,
    -- 'verified' or 'attested', or 'mismatch' if the signatures fit the signer in no known way.
    -- It depends on when the op was read, and decides nothing.
    mark         TEXT,
    -- 'applied' or 'rejected'; NULL if the op has no handler. A rebuild may change these two.
    status       TEXT,
    reason       TEXT,
    PRIMARY KEY (block, trx_in_block, op_in_trx)
);

-- Accounts made since the first block, and placeholders: no creator ('') and no key.
CREATE TABLE market_accounts (
    name              TEXT   PRIMARY KEY,
    creator           TEXT   NOT NULL,
    created_at        BIGINT NOT NULL,
    posting_pubkey    TEXT,
    first_activity_at BIGINT,
    -- When the first review that cites an order was received.
    first_trade_at    BIGINT
);
CREATE INDEX market_accounts_by_activity ON market_accounts (first_activity_at)
    WHERE first_activity_at IS NOT NULL;

CREATE TABLE market_orders (
    account                TEXT   NOT NULL,
    permlink               TEXT   NOT NULL,
    -- 'live' (expired ones too), 'cancelled' or 'completed'.
    status                 TEXT   NOT NULL,
    side                   TEXT   NOT NULL,
    asset                  TEXT   NOT NULL,
    asset_network          TEXT,
    fiat_currency          TEXT   NOT NULL,
    amount_min             TEXT,            -- JSON number
    amount_max             TEXT,            -- JSON number
    price_model            TEXT   NOT NULL, -- JSON object
    location_region        TEXT,
    payment_methods        TEXT   NOT NULL, -- JSON array of strings, in NFC
    accepted_assets        TEXT,            -- JSON array of tickers, for BARTER
    specific_barter_title  TEXT,
    terms                  TEXT,
    expires_at             BIGINT,
    -- 'blurt', 'waived_first_buy', 'btc' or 'xmr'.
    fee_method             TEXT   NOT NULL,
    -- 'verified', 'verified_by_attestation', 'pending_external', 'underpaid' or 'missing'.
    fee_status             TEXT   NOT NULL,
    -- The BLURT that verified it, in thousandths; else 0.
    fee_paid               BIGINT NOT NULL,
    external_tx_id         TEXT,
    completed_counterparty TEXT,
    created_at             BIGINT NOT NULL,
    updated_at             BIGINT NOT NULL,
    changed_block          BIGINT NOT NULL,
    PRIMARY KEY (account, permlink)
);
CREATE INDEX market_orders_by_change ON market_orders (changed_block);
CREATE UNIQUE INDEX market_orders_by_external_tx ON market_orders (fee_method, external_tx_id)
    WHERE external_tx_id IS NOT NULL;
CREATE INDEX market_orders_by_counterparty ON market_orders (completed_counterparty)
    WHERE completed_counterparty IS NOT NULL;

CREATE TABLE market_attestations (
    account  TEXT NOT NULL,
    permlink TEXT NOT NULL,
    attestor TEXT NOT NULL,
    PRIMARY KEY (account, permlink, attestor)
);

CREATE TABLE market_profiles (
    account       TEXT   PRIMARY KEY,
    display_name  TEXT   NOT NULL,
    json_metadata TEXT   NOT NULL, -- JSON object
    -- SHA-256 of each avatar that is a string, so that a copy is found by index.
    svg_hash      BYTEA,
    data_uri_hash BYTEA,
    updated_at    BIGINT NOT NULL,
    -- The block of the last applied profile op.
    changed_block BIGINT NOT NULL
);
CREATE INDEX market_profiles_by_change ON market_profiles (changed_block);
CREATE INDEX market_profiles_by_svg ON market_profiles (svg_hash);
CREATE INDEX market_profiles_by_data_uri ON market_profiles (data_uri_hash);

-- Ids count up in the order applied, with a gap for each duplicate. A review that cites an order
-- may also have set its subject's `first_trade_at`.
CREATE TABLE market_reviews (
    id             BIGINT PRIMARY KEY,
    reviewer       TEXT   NOT NULL,
    subject        TEXT   NOT NULL,
    rating         BIGINT NOT NULL,
    comment        TEXT,
    -- An order of either party, or of both.
    order_permlink TEXT,
    trx_id         TEXT   NOT NULL UNIQUE,
    created_at     BIGINT NOT NULL,
    changed_block  BIGINT NOT NULL
);
CREATE INDEX market_reviews_by_subject ON market_reviews (subject, created_at DESC, id);
CREATE INDEX market_reviews_by_reviewer ON market_reviews (reviewer, subject, order_permlink);
CREATE INDEX market_reviews_by_time ON market_reviews (created_at);
CREATE INDEX market_reviews_by_change ON market_reviews (changed_block);

CREATE TABLE market_responses (
    trx_id       TEXT   PRIMARY KEY,
    review_id    BIGINT NOT NULL,
    responder    TEXT   NOT NULL,
    comment      TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    -- Orders the responses of one block.
    trx_in_block BIGINT NOT NULL
);
CREATE INDEX market_responses_by_review ON market_responses (review_id);

-- What counts against the reputation of `subject`, in its dealings with `other`:
--
--   kind                    other's reviews of it   its trades with other
--   'related'               excluded                excluded     (stored both ways)
--   'reciprocity'           excluded                excluded     (stored both ways)
--   'pile_on'               excluded
--   'review_concentration'  excluded
--   'trade_concentration'                           excluded
--
-- 'related' is stored only where `subject` has written to `other`. A review or a trade takes
-- messages both ways, and all the pairs among one faucet's accounts would grow as their square.
CREATE TABLE market_flags (
    subject       TEXT   NOT NULL,
    other         TEXT   NOT NULL,
    kind          TEXT   NOT NULL,
    raised_at     BIGINT NOT NULL,
    changed_block BIGINT NOT NULL,
    PRIMARY KEY (subject, other, kind)
);
CREATE INDEX market_flags_by_change ON market_flags (changed_block);

-- Ids count up as those of reviews do.
CREATE TABLE market_messages (
    id             BIGINT PRIMARY KEY,
    sender         TEXT   NOT NULL,
    recipient      TEXT   NOT NULL,
    ciphertext     TEXT   NOT NULL,
    header         TEXT   NOT NULL, -- JSON object
    order_permlink TEXT,
    trx_id         TEXT   NOT NULL UNIQUE,
    created_at     BIGINT NOT NULL,
    changed_block  BIGINT NOT NULL
);
CREATE INDEX market_messages_by_pair ON market_messages (sender, recipient, created_at DESC, id);
CREATE INDEX market_messages_by_change ON market_messages (changed_block);

-- The stored messages of one direction, summed up.
CREATE TABLE market_conversations (
    sender    TEXT   NOT NULL,
    recipient TEXT   NOT NULL,
    messages  BIGINT NOT NULL,
    first_at  BIGINT NOT NULL,
    last_at   BIGINT NOT NULL,
    PRIMARY KEY (sender, recipient)
);
CREATE INDEX market_conversations_by_recipient ON market_conversations (recipient, last_at);
CREATE INDEX market_conversations_by_start ON market_conversations (first_at);

-- A row stays after an unblock.
CREATE TABLE market_blocks (
    blocker    TEXT   NOT NULL,
    blocked    TEXT   NOT NULL,
    is_blocked BIGINT NOT NULL,
    PRIMARY KEY (blocker, blocked)
);

CREATE TABLE market_stranger_fees (
    sender    TEXT   NOT NULL,
    recipient TEXT   NOT NULL,
    paid_at   BIGINT NOT NULL,
    PRIMARY KEY (sender, recipient)
);
CREATE INDEX market_stranger_fees_by_time ON market_stranger_fees (sender, paid_at);

-- Whose orders this instance's operator hides. A row stays after an unblock.
CREATE TABLE market_operator_blocks (
    blocked       TEXT   PRIMARY KEY,
    is_blocked    BIGINT NOT NULL,
    reason        TEXT   NOT NULL,
    changed_block BIGINT NOT NULL
);

-- The newest is the last by (block, trx_in_block).
CREATE TABLE market_releases (
    block         BIGINT NOT NULL,
    trx_in_block  BIGINT NOT NULL,
    trx_id        TEXT   NOT NULL,
    signer        TEXT   NOT NULL,
    is_valid      BIGINT NOT NULL,
    version       TEXT   NOT NULL,
    hash_manifest TEXT   NOT NULL, -- JSON object
    endpoints     TEXT   NOT NULL, -- JSON object
    treasury      TEXT,            -- JSON object
    distribution  TEXT,            -- JSON object
    created_at    BIGINT NOT NULL,
    PRIMARY KEY (block, trx_in_block)
);
CREATE INDEX market_releases_valid ON market_releases (is_valid, block, trx_in_block);

CREATE TABLE market_operators (
    account      TEXT PRIMARY KEY,
    tag          TEXT NOT NULL UNIQUE,
    display_name TEXT NOT NULL,
    contact_url  TEXT
);

-- The directory as the chain has it, the seed entry included. What probes find is not derived
-- from the log, and is kept apart.
CREATE TABLE market_instances (
    -- Unique. In punycode it can outgrow an entry of a PostgreSQL index, so only its start is in one.
    origin           TEXT   NOT NULL,
    operator_account TEXT   NOT NULL,
    registered_at    BIGINT NOT NULL
);
CREATE INDEX market_instances_by_origin ON market_instances (substr(origin, 1, 255));
CREATE INDEX market_instances_by_operator ON market_instances (operator_account);
