//! Market against the recorded corpus and against a devnet.

mod determinism;
mod index;
mod nodes;
mod recorded;
mod serving;
mod tables;
mod world;
