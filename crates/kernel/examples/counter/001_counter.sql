CREATE TABLE counter_total (total BIGINT NOT NULL);
INSERT INTO counter_total VALUES (0);
