CREATE TABLE site_orders (
    id      TEXT PRIMARY KEY,
    buyer   TEXT NOT NULL,
    product TEXT NOT NULL,
    price   TEXT NOT NULL,
    -- Null until it is paid, and again after a dispute or a whole refund.
    paid_at BIGINT
);
CREATE INDEX site_orders_by_buyer ON site_orders (buyer, product);
CREATE INDEX site_orders_by_payment ON site_orders (paid_at);
