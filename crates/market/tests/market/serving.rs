//! Market as `serve` runs it, asked over real sockets.

mod client;
mod console;
mod health;
mod http;
mod moderation;
mod orderbook;
mod page;
mod recorded;
mod streams;
mod town;
