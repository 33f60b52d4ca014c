//! Join against a devnet that misbehaves, on real SQLite and PostgreSQL. What happened to the money
//! is always judged from the devnet's blocks.

mod api;
mod console;
mod faults;
mod funds;
mod orders;
mod payments;
mod provisioning;
mod seeded;
mod site;
mod stream;
mod world;
