-- Keys are bytes, so that both engines order them alike whatever the database's collation.
CREATE TABLE accounts_documents (
    tenant     TEXT   NOT NULL,
    kind       TEXT   NOT NULL,
    key        BYTEA  NOT NULL,
    version    BIGINT NOT NULL,
    body       TEXT   NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (tenant, kind, key)
);
CREATE INDEX accounts_documents_by_expiry ON accounts_documents (tenant, expires_at)
    WHERE expires_at IS NOT NULL;
