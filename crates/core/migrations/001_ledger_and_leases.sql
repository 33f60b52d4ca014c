CREATE TABLE core_ledger (
    tenant  TEXT   NOT NULL,
    seq     BIGINT NOT NULL,
    format  BIGINT NOT NULL,
    at      BIGINT NOT NULL,
    kind    TEXT   NOT NULL,
    subject TEXT   NOT NULL,
    details TEXT   NOT NULL,
    seals   TEXT   NOT NULL,
    hash    BYTEA  NOT NULL,
    PRIMARY KEY (tenant, seq)
);
CREATE INDEX core_ledger_by_subject ON core_ledger (tenant, subject, seq);

CREATE TABLE core_ledger_personal (
    tenant TEXT   NOT NULL,
    seq    BIGINT NOT NULL,
    name   TEXT   NOT NULL,
    salt   BYTEA  NOT NULL,
    value  BYTEA  NOT NULL,
    PRIMARY KEY (tenant, seq, name)
);

-- The hash is null until the first entry.
CREATE TABLE core_ledger_tips (
    tenant TEXT   PRIMARY KEY,
    seq    BIGINT NOT NULL,
    hash   BYTEA
);
INSERT INTO core_ledger_tips (tenant, seq) VALUES ('default', 0);

CREATE TABLE core_leases (
    name       TEXT   PRIMARY KEY,
    token      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
