//! Market as `serve` runs it, asked over real sockets.

mod bounds;
mod client;
mod console;
mod discovery;
mod fees;
mod gateway;
mod health;
mod http;
mod journeys;
mod moderation;
mod orderbook;
mod outside;
mod page;
mod prices;
mod recorded;
mod streams;
mod town;
mod web_client;
