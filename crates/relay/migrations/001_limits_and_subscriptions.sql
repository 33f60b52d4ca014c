-- Times are Unix milliseconds. A client is a keyed hash, so no address is stored.

-- Each row counts once against a limit, until it expires.
CREATE TABLE relay_counts (
    -- A client, a challenge or a notice.
    subject    BYTEA  NOT NULL,
    kind       TEXT   NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX relay_counts_by_subject ON relay_counts (subject, kind, expires_at);
CREATE INDEX relay_counts_by_expiry ON relay_counts (expires_at);

-- Who asked for each account of the last day, and with which invite. Join has the order.
CREATE TABLE relay_sign_ups (
    name       TEXT   NOT NULL,
    -- JSON: the owner, active, posting and memo keys.
    keys       TEXT   NOT NULL,
    client     BYTEA  NOT NULL,
    invite     TEXT   NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (name, keys)
);
CREATE INDEX relay_sign_ups_by_client ON relay_sign_ups (client);

CREATE TABLE relay_subscriptions (
    account    TEXT   NOT NULL,
    endpoint   TEXT   NOT NULL,
    p256dh     BYTEA  NOT NULL,
    auth       BYTEA  NOT NULL,
    locale     TEXT   NOT NULL,
    -- JSON array of categories.
    muted      TEXT   NOT NULL,
    -- How many messages in a row could not be delivered.
    failures   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    PRIMARY KEY (account, endpoint)
);

-- One row while rewards are on, and none while they are off.
CREATE TABLE relay_rewards (
    on_since BIGINT PRIMARY KEY
);

-- Each account's last refill.
CREATE TABLE relay_refills (
    account     TEXT   PRIMARY KEY,
    refilled_at BIGINT NOT NULL
);
