-- Who opened an order: a keyed hash, never an address. A row goes once its order is paid, or a day old.
CREATE TABLE join_order_clients (
    reference TEXT  PRIMARY KEY REFERENCES join_orders,
    client    BYTEA NOT NULL
);
CREATE INDEX join_order_clients_by_client ON join_order_clients (client);
