-- The other backups that open an order: the one for a name that it lost, and those that were saved
-- for a new name.
CREATE TABLE join_order_backups (
    username  TEXT   NOT NULL,
    owner_key TEXT   NOT NULL,
    reference TEXT   NOT NULL REFERENCES join_orders,
    -- 1 for the first backup of its order, and so on.
    number    BIGINT NOT NULL,
    PRIMARY KEY (username, owner_key, reference)
);
CREATE INDEX join_order_backups_by_order ON join_order_backups (reference, number);

-- Whether a buyer is waiting for the next idle check.
ALTER TABLE join_rests ADD COLUMN is_requested BIGINT NOT NULL DEFAULT 0;
