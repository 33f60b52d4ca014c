-- What the provider's page showed, and the same in lower case for the console's search.
ALTER TABLE pay_checkouts ADD COLUMN description TEXT NOT NULL DEFAULT '';
ALTER TABLE pay_checkouts ADD COLUMN folded_description TEXT NOT NULL DEFAULT '';
-- The id of the user who is buying. No name or address is kept here.
ALTER TABLE pay_checkouts ADD COLUMN buyer TEXT;
-- Both are null unless the checkout is an order for an item.
ALTER TABLE pay_checkouts ADD COLUMN product TEXT;
ALTER TABLE pay_checkouts ADD COLUMN order_state TEXT;
-- Whether a buyer may have only one of the item.
ALTER TABLE pay_checkouts ADD COLUMN is_once BIGINT NOT NULL DEFAULT 0;
CREATE INDEX pay_checkouts_by_product ON pay_checkouts (app, product, order_state, buyer);
CREATE INDEX pay_checkouts_by_app ON pay_checkouts (app, id);
