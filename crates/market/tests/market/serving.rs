//! Market as `serve` runs it, asked over real sockets.

mod client;
mod console;
mod fees;
mod gateway;
mod health;
mod http;
mod moderation;
mod orderbook;
mod outside;
mod page;
mod prices;
mod recorded;
mod streams;
mod town;
mod web_client;
