-- One row, kept in step with join_obligations, so that a quote need not add up every open order.
CREATE TABLE join_reservations (
    id     BIGINT PRIMARY KEY,
    -- The orders that have an open obligation.
    orders BIGINT NOT NULL,
    -- The most that each of them can come to be worth, added up.
    worth  BIGINT NOT NULL
);

INSERT INTO join_reservations
SELECT 1, COUNT(*), CAST(COALESCE(SUM(most), 0) AS BIGINT)
FROM (SELECT MAX(reserved) AS most FROM join_obligations WHERE closed_at IS NULL
      GROUP BY reference) AS open_orders;
