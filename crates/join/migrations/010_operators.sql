-- The time of a payment's block, or the time that its provider gives. The books are filed by it.
ALTER TABLE join_payments ADD COLUMN paid_at BIGINT NOT NULL DEFAULT 0;
UPDATE join_payments SET paid_at = COALESCE(
    (SELECT MIN(time) FROM join_movements m
     WHERE join_payments.rail = 'BLURT' AND m.block = join_payments.block),
    recorded_at);

-- Earlier payments whose time no table of Join's has. Each is dated by when it was recorded, until
-- its chain or `pay` has been asked.
CREATE TABLE join_undated_payments (
    id    TEXT PRIMARY KEY REFERENCES join_payments,
    rail  TEXT NOT NULL,
    block BIGINT
);
CREATE INDEX join_undated_payments_by_block ON join_undated_payments (rail, block);
INSERT INTO join_undated_payments (id, rail, block)
SELECT id, rail, block FROM join_payments p
WHERE rail <> 'BLURT' OR NOT EXISTS (SELECT 1 FROM join_movements m WHERE m.block = p.block);

-- When an operator took it off the lists. It stays in the books.
ALTER TABLE join_payments ADD COLUMN dismissed_at BIGINT;

CREATE INDEX join_payments_by_paid_at ON join_payments (paid_at, id);
CREATE INDEX join_payments_by_sender ON join_payments (sender, dust, recorded_at);
CREATE INDEX join_payments_by_memo ON join_payments (memo, dust, recorded_at);
CREATE INDEX join_payments_waiting ON join_payments (dust, recorded_at, id)
    WHERE disposition = 'held' AND dismissed_at IS NULL;
CREATE INDEX join_payments_dismissed ON join_payments (recorded_at, id)
    WHERE dismissed_at IS NOT NULL;

-- A Lightning refund is done only once it has been claimed, which BTCPay is now asked about.
UPDATE join_refunds SET state = 'pending' WHERE state = 'done' AND claim_url IS NOT NULL;
CREATE INDEX join_refunds_by_transaction ON join_refunds (transaction_id);
CREATE INDEX join_refunds_pending ON join_refunds (payment) WHERE state = 'pending';

-- Final transfers that are no payments: what an operator has sent on Hive or Steem, and what was
-- sent to a collector in a way that cannot pay. The id is made as a payment's is.
CREATE TABLE join_other_transfers (
    id             TEXT   PRIMARY KEY,
    rail           TEXT   NOT NULL,
    kind           TEXT   NOT NULL,
    block          BIGINT NOT NULL,
    time           BIGINT NOT NULL,
    transaction_id TEXT   NOT NULL,
    sender         TEXT   NOT NULL,
    recipient      TEXT   NOT NULL,
    amount         BIGINT NOT NULL,
    symbol         TEXT   NOT NULL,
    memo           BYTEA  NOT NULL,
    -- The payment that a refund's memo names, or else the order that the memo names.
    subject        TEXT,
    -- Whether it is listed as waiting for an operator.
    is_listed      BIGINT NOT NULL
);
CREATE INDEX join_other_transfers_by_transaction ON join_other_transfers (transaction_id);
CREATE INDEX join_other_transfers_by_subject ON join_other_transfers (subject, is_listed);
CREATE INDEX join_other_transfers_by_sender ON join_other_transfers (sender);
CREATE INDEX join_other_transfers_sent ON join_other_transfers (amount, block) WHERE kind = 'sent';
CREATE INDEX join_other_transfers_listed ON join_other_transfers (time) WHERE is_listed = 1;

-- A change of the provisioning account's balance that no scan records, as an operator explained it.
CREATE TABLE join_adjustments (
    -- The number of its entry in the ledger.
    entry  BIGINT PRIMARY KEY,
    block  BIGINT NOT NULL,
    time   BIGINT NOT NULL,
    -- Negative for what went out.
    amount BIGINT NOT NULL,
    reason TEXT   NOT NULL
);
CREATE INDEX join_balances_by_time ON join_balances (read_at);

-- The orders for which a restored backup met an account that its records did not explain.
CREATE TABLE join_restored_orders (
    reference TEXT PRIMARY KEY
);
INSERT INTO join_restored_orders (reference)
SELECT DISTINCT subject FROM join_movements m WHERE purpose = 'provision' AND (
    NOT EXISTS (SELECT 1 FROM join_chain_transactions WHERE subject = m.subject
                AND purpose = 'provision' AND COALESCE(ending, 'confirmed') = 'confirmed')
    OR EXISTS (SELECT 1 FROM join_payments WHERE reference = m.subject
               AND counted = 1 AND disposition <> 'consumed'));

-- One row while an operator has paused the sales.
CREATE TABLE join_pause (
    id     BIGINT PRIMARY KEY,
    since  BIGINT NOT NULL,
    reason TEXT   NOT NULL
);
