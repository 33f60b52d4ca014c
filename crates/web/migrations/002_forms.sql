-- The forms that were sent lately and their responses, so that a repeat does not act again.
CREATE TABLE web_forms (
    -- A keyed hash of the browser and of all that it sent.
    id BYTEA PRIMARY KEY,
    -- Empty, or encrypted with a key that only the same request gives.
    sealed BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE INDEX web_forms_by_expiry ON web_forms (expires_at);

-- What was typed into forms that were refused. The key of each is in a cookie of its browser.
CREATE TABLE web_drafts (
    id BYTEA PRIMARY KEY,
    sealed BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE INDEX web_drafts_by_expiry ON web_drafts (expires_at);
