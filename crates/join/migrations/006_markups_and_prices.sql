-- The parts of `amount` that buy no BLURT, in its symbol. An obligation has them as they were quoted.
ALTER TABLE join_obligations ADD COLUMN surcharge BIGINT NOT NULL DEFAULT 0;
ALTER TABLE join_obligations ADD COLUMN margin BIGINT NOT NULL DEFAULT 0;

-- A payment has them as they were kept when it settled its order.
ALTER TABLE join_payments ADD COLUMN surcharge BIGINT NOT NULL DEFAULT 0;
ALTER TABLE join_payments ADD COLUMN margin BIGINT NOT NULL DEFAULT 0;

-- Each request that is repeated to a price source. All instances share its schedule and its prices.
CREATE TABLE join_price_queries (
    -- A hash of the URL and the API key.
    id           TEXT   PRIMARY KEY,
    asked_at     BIGINT NOT NULL,
    -- How long after `asked_at` it may be sent again.
    wait_seconds BIGINT NOT NULL,
    -- How many times in a row it gave no price.
    failures     BIGINT NOT NULL,
    -- JSON: the last price and its date, by the source's id for the coin.
    readings     TEXT   NOT NULL
);
