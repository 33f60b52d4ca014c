//! The devnet, through its public interface.

mod chain;
mod forks;
mod history;
mod http;
mod nodes;
mod recorded;
mod restart;
mod siblings;
mod stake;
mod support;
