//! The protocol, held to what a real node recorded and to the edges that the recordings lack.

mod authority;
mod recorded;
mod values;
