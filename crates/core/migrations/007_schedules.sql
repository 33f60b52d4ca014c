-- When each scheduled task last ran. Before its first run, when it was first seen.
CREATE TABLE core_schedules (
    name     TEXT   PRIMARY KEY,
    last_run BIGINT NOT NULL
);
