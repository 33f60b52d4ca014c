-- Whose side refused the last capture. Null while a capture may be made.
ALTER TABLE pay_checkouts ADD COLUMN decline TEXT;
ALTER TABLE pay_checkouts ADD COLUMN declined_at BIGINT;
ALTER TABLE pay_checkouts ADD COLUMN declines BIGINT NOT NULL DEFAULT 0;
-- Whether the buyer has ever come back from the provider.
ALTER TABLE pay_checkouts ADD COLUMN has_returned BIGINT NOT NULL DEFAULT 0;

-- Whether the last attempt to send it is known to have ended.
ALTER TABLE pay_refunds ADD COLUMN has_attempt_ended BIGINT NOT NULL DEFAULT 0;

-- The last capture that each provider refused because of the seller's account. Every instance reads it.
CREATE TABLE pay_seller_refusals (
    provider   TEXT   PRIMARY KEY,
    checkout   TEXT   NOT NULL REFERENCES pay_checkouts (id),
    reason     TEXT   NOT NULL,
    refused_at BIGINT NOT NULL
);
