-- Dust is a transfer that is too small to be worth anyone's time, and that has settled no order.
-- Anyone can send thousands, so the indexes let every query leave it out.
ALTER TABLE join_payments ADD COLUMN dust BIGINT NOT NULL DEFAULT 0;
UPDATE join_payments SET dust = 1
WHERE block IS NOT NULL AND counted = 0 AND amount < CASE symbol WHEN 'BLURT' THEN 1000 ELSE 10 END;

DROP INDEX join_payments_by_order;
DROP INDEX join_payments_held;
CREATE INDEX join_payments_by_order ON join_payments (reference, dust, block);
CREATE INDEX join_payments_by_standing ON join_payments (reference, standing);
CREATE INDEX join_payments_by_counting ON join_payments (reference, counted);
CREATE INDEX join_payments_by_recipient ON join_payments (rail, recipient, block);
CREATE INDEX join_payments_held ON join_payments (dust, recorded_at, id) WHERE disposition = 'held';

-- Why the order's instructions were withdrawn before its deadline. A displaced order's obligations
-- stay open, with nothing reserved.
ALTER TABLE join_orders ADD COLUMN withdrawal TEXT;

-- What the order's transfers in blocks that are not final add up to, whatever their assets.
ALTER TABLE join_sightings ADD COLUMN amount BIGINT NOT NULL DEFAULT 0;

-- What was kept of a payment that its buyer took back, in the payment's units.
ALTER TABLE join_refunds ADD COLUMN fee BIGINT NOT NULL DEFAULT 0;
CREATE INDEX join_refunds_by_buyers ON join_refunds (requested_at) WHERE fee > 0;

-- What a buyer has asked of the operator. A new request replaces the order's last one.
CREATE TABLE join_requests (
    reference  TEXT   PRIMARY KEY REFERENCES join_orders,
    message    TEXT   NOT NULL,
    contact    TEXT,
    created_at BIGINT NOT NULL,
    closed_at  BIGINT
);
CREATE INDEX join_requests_open ON join_requests (created_at) WHERE closed_at IS NULL;

-- Each time that a restored backup caught up with the chain.
CREATE TABLE join_restores (
    caught_up_at BIGINT NOT NULL
);
INSERT INTO join_restores (caught_up_at)
SELECT at FROM core_ledger
WHERE tenant = 'default' AND subject = 'BLURT' AND kind = 'join.restore.caught_up';
