CREATE TABLE site_samples (
    id        TEXT PRIMARY KEY,
    title     TEXT NOT NULL,
    about     TEXT,
    seats     BIGINT NOT NULL,
    weight    DOUBLE PRECISION NOT NULL,
    is_open   BIGINT NOT NULL,
    starts_at BIGINT NOT NULL,
    ends_on   TEXT,
    price     TEXT NOT NULL,
    plan      TEXT,
    picture   TEXT NOT NULL
);
