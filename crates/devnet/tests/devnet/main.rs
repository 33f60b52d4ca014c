//! The devnet, through its public interface.

mod recorded;
mod support;
