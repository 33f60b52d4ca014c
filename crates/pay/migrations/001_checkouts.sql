-- An amount is text, such as `12.50 USD`.
CREATE TABLE pay_checkouts (
    id              TEXT   PRIMARY KEY,
    app             TEXT   NOT NULL,
    reference       TEXT   NOT NULL,
    provider        TEXT   NOT NULL,
    amount          TEXT   NOT NULL,
    -- Null unless the sale is split.
    commission      TEXT,
    -- Null unless it was bought from a catalogue.
    purchase        TEXT,
    return_url      TEXT   NOT NULL,
    created_at      BIGINT NOT NULL,
    deadline        BIGINT NOT NULL,
    -- The body that opens it at the provider, byte for byte the same in every attempt.
    request         TEXT   NOT NULL,
    idempotency_key TEXT   NOT NULL,
    state           TEXT   NOT NULL,
    provider_id     TEXT,
    url             TEXT,
    is_withdrawn    BIGINT NOT NULL,
    is_disputed     BIGINT NOT NULL,
    -- When a capture was last begun.
    capturing_at    BIGINT,
    failures        BIGINT NOT NULL,
    -- When the provider is next asked. Null once nothing more can happen.
    due_at          BIGINT,
    UNIQUE (app, reference, provider)
);
CREATE INDEX pay_checkouts_by_due_time ON pay_checkouts (app, due_at);
CREATE INDEX pay_checkouts_by_provider_id ON pay_checkouts (provider_id);

-- A checkout has one, unless more money reaches a BTCPay invoice that has ended.
CREATE TABLE pay_payments (
    id          TEXT   PRIMARY KEY,
    checkout    TEXT   NOT NULL REFERENCES pay_checkouts (id),
    position    BIGINT NOT NULL,
    provider_id TEXT   NOT NULL,
    amount      TEXT   NOT NULL,
    paid_at     BIGINT NOT NULL,
    flaw        TEXT,
    UNIQUE (checkout, position)
);
CREATE INDEX pay_payments_by_provider_id ON pay_payments (provider_id);

CREATE TABLE pay_refunds (
    id          TEXT   PRIMARY KEY,
    checkout    TEXT   NOT NULL REFERENCES pay_checkouts (id),
    payment     TEXT   NOT NULL REFERENCES pay_payments (id),
    amount      TEXT   NOT NULL,
    -- Made at the provider, and not asked for here.
    is_outside  BIGINT NOT NULL,
    state       TEXT   NOT NULL,
    created_at  BIGINT NOT NULL,
    -- When it was last sent to the provider.
    sent_at     BIGINT,
    provider_id TEXT,
    claim_url   TEXT,
    failure     TEXT,
    UNIQUE (checkout, provider_id)
);
