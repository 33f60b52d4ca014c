//! Join against a devnet that misbehaves, on real SQLite and PostgreSQL. What happened to the money
//! is always judged from the devnet's blocks.

mod api;
mod books;
mod by_hand;
mod cases;
mod console;
mod crowds;
mod delegation;
mod dust;
mod events;
mod faults;
mod funds;
mod hosted;
mod idle;
mod invitations;
mod languages;
mod markups;
mod orders;
mod payments;
mod provisioning;
mod quotes;
mod rails;
mod refunds;
mod remedies;
mod restore;
mod returning;
mod rewards;
mod shares;
mod site;
mod sponsored;
mod stream;
mod trouble;
mod world;
