-- The apps that have yet to deal with this database being a backup.
CREATE TABLE core_restores (app TEXT PRIMARY KEY);
