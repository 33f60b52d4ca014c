-- A gift is an order for an invitation. It has no keys, and its `username` is its buyer's account.
ALTER TABLE join_orders ADD COLUMN is_gift BIGINT NOT NULL DEFAULT 0;

-- The budget that an order was settled from, if no payment settled it: `invitation:ID`, `gift:ID` or
-- `relay:DAY`. `ceiling` is how many accounts that budget allowed at the time.
ALTER TABLE join_orders ADD COLUMN sponsor TEXT;
ALTER TABLE join_orders ADD COLUMN ceiling BIGINT;
CREATE INDEX join_orders_by_sponsor ON join_orders (sponsor) WHERE sponsor IS NOT NULL;

-- Its uses are counted from the orders that name it as their sponsor.
CREATE TABLE join_invitations (
    -- For a gift, the reference of the order that bought it.
    id         TEXT   PRIMARY KEY,
    is_gift    BIGINT NOT NULL,
    -- A gift has none until its buyer asks for the link.
    code_hash  BYTEA  UNIQUE,
    -- How many codes a gift has had.
    codes      BIGINT NOT NULL DEFAULT 0,
    uses       BIGINT NOT NULL,
    -- The starting balance or, for a gift, all that it is worth.
    amount     BIGINT NOT NULL,
    referrer   TEXT   NOT NULL,
    campaign   TEXT,
    note       TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX join_invitations_by_time ON join_invitations (created_at, id);

-- Each has a row in the signed outbox, with the same subject.
CREATE TABLE join_rewards (
    subject    TEXT   PRIMARY KEY,
    recipient  TEXT   NOT NULL,
    kind       TEXT   NOT NULL,
    amount     BIGINT NOT NULL,
    -- What it takes from the budget of the day `charged_on`, and how large that budget is.
    cost       BIGINT NOT NULL,
    charged_on TEXT   NOT NULL,
    budget     BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX join_rewards_by_day ON join_rewards (charged_on);
CREATE INDEX join_rewards_by_recipient ON join_rewards (recipient, kind);
