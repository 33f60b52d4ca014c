-- The fee of each order that is paid in BTC or XMR, by the place of its op in the log.
CREATE TABLE market_external_fees (
    block        BIGINT NOT NULL,
    trx_in_block BIGINT NOT NULL,
    op_in_trx    BIGINT NOT NULL,
    account      TEXT   NOT NULL,
    permlink     TEXT   NOT NULL,
    -- 'btc' or 'xmr'.
    coin         TEXT   NOT NULL,
    tx_id        TEXT   NOT NULL,
    proof        TEXT,
    -- What was in force at that block. Amounts are in satoshis or piconero.
    address      TEXT   NOT NULL,
    due          BIGINT NOT NULL,
    -- From the final answer in the log; NULL until there is one.
    paid         BIGINT,
    -- The cursor's `fee_revision`, if an answer verified the order after it was stored.
    revision     BIGINT,
    PRIMARY KEY (block, trx_in_block, op_in_trx)
);
CREATE INDEX market_external_fees_by_revision ON market_external_fees (revision)
    WHERE revision IS NOT NULL;

-- Goes up with each order that an answer verifies, since no block announces that change.
ALTER TABLE market_cursor ADD COLUMN fee_revision BIGINT NOT NULL DEFAULT 0;

-- The fees that this instance still asks explorers about. Times are the wall clock's.
CREATE TABLE market_fee_inquiries (
    block        BIGINT NOT NULL,
    trx_in_block BIGINT NOT NULL,
    op_in_trx    BIGINT NOT NULL,
    address      TEXT   NOT NULL,
    coin         TEXT   NOT NULL,
    attempts     BIGINT NOT NULL,
    -- NULL if it is not to be asked about again.
    ask_at       BIGINT,
    -- JSON: a final answer that waits for a rebuild, because a later op found the fee pending.
    answer       TEXT,
    PRIMARY KEY (block, trx_in_block, op_in_trx, address)
);
CREATE INDEX market_fee_inquiries_due ON market_fee_inquiries (coin, ask_at, block);
CREATE INDEX market_fee_inquiries_held ON market_fee_inquiries (block) WHERE answer IS NOT NULL;

-- Each request that is repeated to a source of prices or rates. All instances share its schedule
-- and its results.
CREATE TABLE market_price_queries (
    -- A hash of the URL and the API key.
    id           TEXT   PRIMARY KEY,
    asked_at     BIGINT NOT NULL,
    -- How long after `asked_at` it may be sent again.
    wait_seconds BIGINT NOT NULL,
    -- How many times in a row it gave no price.
    failures     BIGINT NOT NULL,
    -- JSON: the last prices and their dates, by the source's id for the coin or by currency.
    readings     TEXT   NOT NULL
);

-- The orders that can set an asset's price.
CREATE INDEX market_orders_with_fixed_price ON market_orders (asset, created_at)
    WHERE price_model LIKE '%"fixed"%';
