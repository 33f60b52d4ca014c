-- Where the database, and the accounts in it, stand in a move to another store. Empty if in none.
CREATE TABLE core_moves (
    scope TEXT PRIMARY KEY,
    mark  TEXT NOT NULL
);
INSERT INTO core_moves VALUES ('database', ''), ('accounts', '');

-- The foreign keys that an unfinished copy into PostgreSQL has yet to put back.
CREATE TABLE core_move_constraints (statement TEXT NOT NULL);
