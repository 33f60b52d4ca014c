//! The relay beside Join and Market, over HTTP, on a devnet.

mod push;
mod rewards;
mod sign_up;
mod site;
