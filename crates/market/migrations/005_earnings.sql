-- One row for each order that earned for this instance's operator.
CREATE TABLE market_earnings (
    block        BIGINT NOT NULL,
    trx_in_block BIGINT NOT NULL,
    account      TEXT   NOT NULL,
    -- Thousandths of BLURT.
    units        BIGINT NOT NULL,
    PRIMARY KEY (block, trx_in_block)
);
