-- What the console lists and searches by, so that no page reads more rows as the tables grow.

-- With `paid`, the chart of orders per day reads this index alone.
CREATE INDEX join_orders_by_time ON join_orders (created_at, reference, paid);
CREATE INDEX join_orders_paid ON join_orders (created_at, reference) WHERE paid IS NOT NULL;

CREATE INDEX join_payments_by_transaction ON join_payments (transaction_id);
CREATE INDEX join_payments_held_by_time ON join_payments (recorded_at, id)
    WHERE disposition = 'held';
CREATE INDEX join_payments_held_by_order ON join_payments (reference)
    WHERE disposition = 'held' AND reference IS NOT NULL;

CREATE INDEX join_chain_transactions_by_attempt ON join_chain_transactions (transaction_id);
CREATE INDEX join_chain_transactions_by_inclusion ON join_chain_transactions (included_id);
