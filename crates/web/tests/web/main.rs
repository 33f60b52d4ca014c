//! The web crate, through real sockets on loopback.

mod config;
mod cookies;
mod pages;
mod requests;
mod site;
mod streams;
