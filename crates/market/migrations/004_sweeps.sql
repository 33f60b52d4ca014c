-- So that a sweep reads its window, and not all that came before.
CREATE INDEX market_orders_traded_by_time ON market_orders (updated_at)
    WHERE completed_counterparty IS NOT NULL;
CREATE INDEX market_flags_piled_on_by_time ON market_flags (raised_at) WHERE kind = 'pile_on';
