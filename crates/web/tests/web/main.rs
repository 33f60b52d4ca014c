//! The web crate, through real sockets on loopback.

mod config;
mod cookies;
mod dialect;
mod gates;
mod limits;
mod openapi;
mod pages;
mod requests;
mod services;
mod site;
mod streams;
mod transactions;
