-- A rebuild fills these tables.

-- The orders that carry this instance's operator tag, whether or not their fees are paid.
CREATE TABLE market_own_orders (
    account   TEXT   NOT NULL,
    permlink  TEXT   NOT NULL,
    placed_at BIGINT NOT NULL,
    PRIMARY KEY (account, permlink)
);
CREATE INDEX market_own_orders_by_time ON market_own_orders (placed_at);

-- What traders have earned on this instance. It does not say what was paid.
CREATE TABLE market_rewards (
    account   TEXT   NOT NULL,
    -- The whole BLURT Power to delegate from now on, or 0 for the welcome bonus.
    power     BIGINT NOT NULL,
    block     BIGINT NOT NULL,
    earned_at BIGINT NOT NULL,
    PRIMARY KEY (account, power)
);
CREATE INDEX market_rewards_by_block ON market_rewards (block);

-- Each featured order that lost its slot, with the bid that took it.
CREATE TABLE market_outbids (
    block          BIGINT NOT NULL,
    trx_in_block   BIGINT NOT NULL,
    trx_id         TEXT   NOT NULL,
    account        TEXT   NOT NULL,
    order_permlink TEXT   NOT NULL,
    created_at     BIGINT NOT NULL,
    PRIMARY KEY (block, trx_in_block)
);
