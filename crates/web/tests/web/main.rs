//! The web crate, through real sockets on loopback.

mod assets;
mod config;
mod cookies;
mod crawlers;
mod dialect;
mod gates;
mod isolated;
mod limits;
mod notices;
mod openapi;
mod pages;
mod requests;
mod services;
mod site;
mod streams;
mod transactions;
