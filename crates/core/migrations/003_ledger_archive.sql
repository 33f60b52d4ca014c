-- Where each run of archived entries lies: `length` bytes from `start`, with this SHA-256.
CREATE TABLE core_ledger_runs (
    tenant     TEXT   NOT NULL,
    first_seq  BIGINT NOT NULL,
    last_seq   BIGINT NOT NULL,
    file_first BIGINT NOT NULL,
    file_last  BIGINT NOT NULL,
    file_tag   BIGINT NOT NULL,
    file_bytes BIGINT NOT NULL,
    start      BIGINT NOT NULL,
    length     BIGINT NOT NULL,
    checksum   BYTEA  NOT NULL,
    PRIMARY KEY (tenant, first_seq)
);
CREATE INDEX core_ledger_runs_by_end ON core_ledger_runs (tenant, last_seq);

-- Which runs hold entries about a subject.
CREATE TABLE core_ledger_run_subjects (
    tenant    TEXT   NOT NULL,
    subject   TEXT   NOT NULL,
    first_seq BIGINT NOT NULL,
    PRIMARY KEY (tenant, subject, first_seq)
);

-- A personal value names its subject, since it must be found after its entry has been archived.
ALTER TABLE core_ledger_personal ADD COLUMN subject TEXT NOT NULL DEFAULT '';
UPDATE core_ledger_personal SET subject = COALESCE((
    SELECT subject FROM core_ledger
    WHERE tenant = core_ledger_personal.tenant AND seq = core_ledger_personal.seq), '');
CREATE INDEX core_ledger_personal_by_subject ON core_ledger_personal (tenant, subject);
