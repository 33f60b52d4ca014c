-- The replies to writes that carried an operation id, so that a retry gets the same one.
CREATE TABLE web_operations (
    -- Hashes: of the id with its caller and route, and of what was asked.
    id BYTEA PRIMARY KEY,
    request BYTEA NOT NULL,
    status BIGINT NOT NULL,
    content_type BYTEA,
    location BYTEA,
    body BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE INDEX web_operations_by_expiry ON web_operations (expires_at);
