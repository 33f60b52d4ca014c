//! The real binary, as a process. Every node that it is given is a devnet's, on loopback.

#![cfg(unix)]

mod acceptance;
mod accounts;
mod backup;
mod chain;
mod command_line;
mod crashes;
mod demo;
mod deploy;
mod devnet;
mod files;
mod full_disk;
mod gate;
mod instances;
mod manual;
mod market;
mod moving;
mod nodes;
mod offline;
mod open_files;
mod openapi;
mod operator;
mod orders;
mod postgres;
mod project;
mod releases;
mod routes;
mod secrets;
mod shutdown;
mod smtp;
mod support;
mod switching;
