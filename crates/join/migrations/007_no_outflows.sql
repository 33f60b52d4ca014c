-- A refund that is made by hand now shows in the collector's account history, which the idle check
-- reads. So the scan no longer has to wait for it. The blocks that such a refund had marked for
-- reading stay marked, in join_rests and join_gaps.
DROP TABLE join_outflows;
