-- A recipient's messages are sent in order. It is empty for a message that has no such order.
ALTER TABLE core_outbox ADD COLUMN recipient TEXT NOT NULL DEFAULT '';
-- What sort of message it is, in words for the operator.
ALTER TABLE core_outbox ADD COLUMN kind TEXT NOT NULL DEFAULT '';
-- Whether it holds a link or a code that expires with it, so that no retry gives it more time.
ALTER TABLE core_outbox ADD COLUMN is_perishable BIGINT NOT NULL DEFAULT 0;
-- Whether an attempt has begun and not ended.
ALTER TABLE core_outbox ADD COLUMN is_claimed BIGINT NOT NULL DEFAULT 0;
CREATE INDEX core_outbox_by_recipient ON core_outbox (recipient, id) WHERE due_at IS NOT NULL;

UPDATE core_outbox SET is_perishable = 1
WHERE expires_at - created_at < 86400000 OR payload LIKE '%?token=%';

-- The erased users that each eraser has dealt with.
CREATE TABLE core_erasures (
    eraser  TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (eraser, subject)
);
