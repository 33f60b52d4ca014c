//! Market against the recorded corpus and against a devnet.

mod index;
mod recorded;
