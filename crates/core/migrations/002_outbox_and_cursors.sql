-- A row is deleted once it is delivered, since its payload may hold an address or a sign-in link.
CREATE TABLE core_outbox (
    id         TEXT   PRIMARY KEY,
    tenant     TEXT   NOT NULL,
    channel    TEXT   NOT NULL,
    subject    TEXT   NOT NULL,
    payload    TEXT   NOT NULL,
    attempts   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- Null once the relay has given up.
    due_at     BIGINT,
    error      TEXT
);
CREATE INDEX core_outbox_by_due_time ON core_outbox (due_at, id);
CREATE INDEX core_outbox_by_subject ON core_outbox (tenant, subject);

-- How far each reader of a chain has come.
CREATE TABLE core_ledger_cursors (
    tenant TEXT   NOT NULL,
    reader TEXT   NOT NULL,
    seq    BIGINT NOT NULL,
    note   TEXT   NOT NULL,
    PRIMARY KEY (tenant, reader)
);
