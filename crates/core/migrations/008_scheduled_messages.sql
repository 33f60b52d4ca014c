-- Whether it was given a time, which is in `due_at`, and has not been tried yet.
ALTER TABLE core_outbox ADD COLUMN is_scheduled BIGINT NOT NULL DEFAULT 0;
-- The app's own name for it, by which the app cancels it.
ALTER TABLE core_outbox ADD COLUMN cancel_key TEXT;
CREATE INDEX core_outbox_by_key ON core_outbox (tenant, cancel_key) WHERE cancel_key IS NOT NULL;
-- Counts and lists are read from this, and never from rows that may hold attachments.
CREATE INDEX core_outbox_by_state ON core_outbox (is_scheduled, tenant, id, due_at);

-- An erasure finds a user's mail by their address, however an app spelt it.
UPDATE core_outbox SET recipient = LOWER(recipient);
