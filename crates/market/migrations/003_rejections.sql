-- For the console's list of rejected ops, whole or for one reason. Only a rejection has a reason.
CREATE INDEX market_log_rejected ON market_log (block, trx_in_block, op_in_trx)
    WHERE reason IS NOT NULL;
CREATE INDEX market_log_by_reason ON market_log (reason, block, trx_in_block, op_in_trx)
    WHERE reason IS NOT NULL;
