-- Whether each account that Join created still has the provisioning account in its posting
-- authority, as the nodes last showed it. An account that has not been checked yet has no row.
CREATE TABLE join_delegations (
    username     TEXT   PRIMARY KEY,
    is_delegated BIGINT NOT NULL,
    checked_at   BIGINT NOT NULL
);
