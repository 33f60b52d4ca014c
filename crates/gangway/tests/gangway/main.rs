//! The real binary, as a process. Every node that it is given is a devnet's, on loopback.

#![cfg(unix)]

mod accounts;
mod backup;
mod chain;
mod command_line;
mod crashes;
mod demo;
mod devnet;
mod full_disk;
mod gate;
mod instances;
mod market;
mod moving;
mod operator;
mod orders;
mod project;
mod routes;
mod shutdown;
mod support;
