-- A chain on which a refund was made by hand. Until the scan is past `expected_by`, that transfer
-- may still land and cancel out a payment, so blocks are read instead of balances.
CREATE TABLE join_outflows (
    rail        TEXT   PRIMARY KEY,
    expected_by BIGINT NOT NULL
);
