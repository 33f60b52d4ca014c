-- The unmatched BLURT that each account holds, so that a quote need not add it all up. It is the sum
-- of the payments that are `totalled`, and changes only together with that column.
CREATE TABLE join_unmatched_totals (
    recipient TEXT   PRIMARY KEY,
    amount    BIGINT NOT NULL
);
ALTER TABLE join_payments ADD COLUMN totalled BIGINT NOT NULL DEFAULT 0;

-- The payments that are yet to enter their total, or to leave it.
CREATE INDEX join_payments_untotalled ON join_payments (id) WHERE ABS(
    CASE WHEN disposition = 'held' AND dust = 0 AND reference IS NULL AND symbol = 'BLURT'
         THEN 1 ELSE 0 END - totalled) = 1;

-- Held payments other than dust, with an order and without. The first condition is hidden in a CASE
-- because PostgreSQL would expect its parts to be independent, and so to match a quarter of all rows.
CREATE INDEX join_payments_held_for_orders ON join_payments (reference)
    WHERE CASE WHEN disposition = 'held' AND dust = 0 AND reference IS NOT NULL THEN 1 END = 1;
CREATE INDEX join_payments_unmatched ON join_payments (dust, reference, dismissed_at)
    WHERE disposition = 'held' AND reference IS NULL AND dismissed_at IS NULL;

-- SQLite would use this for `IS NULL`, and read the whole history to find what is unfinished.
DROP INDEX join_chain_transactions_by_inclusion;
CREATE INDEX join_chain_transactions_by_inclusion ON join_chain_transactions (included_id)
    WHERE included_id IS NOT NULL;
